FROM python:3.11-slim-trixie

# LightGBM needs libgomp, and `playtell backup` needs pg_dump.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 postgresql-client \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md LICENSE requirements-dev.txt /build/
COPY src /build/src
RUN pip install --no-cache-dir --constraint /build/requirements-dev.txt "/build[postgres]" && rm -rf /build

RUN useradd --create-home playtell && install --directory --owner playtell /data
USER playtell
WORKDIR /data
VOLUME /data
ENV NUMBA_CACHE_DIR=/data/kernels

EXPOSE 8000
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz')"]
ENTRYPOINT ["playtell"]
CMD ["serve", "--host", "0.0.0.0"]
