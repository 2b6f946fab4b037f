"""What stands around the service in production, all on loopback: PgBouncer, HAProxy and a certificate."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from service.harness import eventually, free_port

PGBOUNCER = """
[databases]
* = host=127.0.0.1 port={upstream} user=playtell
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_round_robin = 1
"""
HAPROXY = """
defaults
    mode http
    timeout connect 60s
    timeout client 60s
    timeout server 60s
listen playtell
    bind 127.0.0.1:{port} ssl crt {certificate}
    http-request set-header X-Forwarded-Proto https
    retries 0
    balance roundrobin
{servers}
"""


def make_certificate(path):
    """A key and its self-signed certificate for 127.0.0.1, in one file."""
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", "-"]
    subject = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
    path.write_bytes(
        subprocess.run(["openssl", "req", "-x509", *key, *subject], check=True, capture_output=True).stdout
    )
    return path


@contextmanager
def pooled(cluster, address):
    """The address of the same database through PgBouncer, in transaction mode."""
    with _running(["pgbouncer", "--quiet"], PGBOUNCER, cluster.user, upstream=cluster.port) as port:
        yield address.replace(f":{cluster.port}/", f":{port}/")


@contextmanager
def behind_tls(certificate, urls):
    """One HTTPS address that takes the servers at `urls` in turn."""
    servers = "\n".join(f"    server s{place} {url.removeprefix('http://')}" for place, url in enumerate(urls))
    with _running(["haproxy", "-q", "-db", "-f"], HAPROXY, None, certificate=certificate, servers=servers) as port:
        yield f"https://127.0.0.1:{port}"


@contextmanager
def _running(command, template, user, **values):
    def is_listening():
        assert process.poll() is None, f"{command[0]} has stopped"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    port, program = free_port(), shutil.which(command[0], path=f"{os.environ['PATH']}:/usr/sbin")
    with tempfile.NamedTemporaryFile("w") as settings:
        Path(settings.name).write_text(template.format(port=port, **values))
        Path(settings.name).chmod(0o644)
        with subprocess.Popen([program, *command[1:], settings.name], user=user) as process:
            try:
                eventually(is_listening)
                yield port
            finally:
                process.kill()
