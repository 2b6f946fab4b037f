ARG DEBIAN=bookworm
FROM python:3.11-slim-${DEBIAN}

# LightGBM needs libgomp. `playtell backup` needs pg_dump of the server's own major version, which is set in
# compose.yaml: a newer one writes archives that the server's pg_restore cannot read. Debian trixie has 17.
ARG POSTGRES=15
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 postgresql-client-${POSTGRES} \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md LICENSE requirements-dev.txt /build/
COPY src /build/src
RUN pip install --no-cache-dir --constraint /build/requirements-dev.txt "/build[postgres]" && rm -rf /build

RUN useradd --create-home playtell && install --directory --owner playtell /data
USER playtell
WORKDIR /data
VOLUME /data
ENV NUMBA_CACHE_DIR=/data/kernels XDG_CONFIG_HOME=/data/config

EXPOSE 8000
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz')"]
ENTRYPOINT ["playtell"]
CMD ["serve", "--host", "0.0.0.0"]
