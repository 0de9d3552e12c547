"""Debian's nginx with TLS, in front of an inbox."""

import re
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def proxying(folder, port, address):
    """With the server block that the docs give."""
    block = re.search(r"```nginx\n(.*?)```", (Path(__file__).parents[2] / "docs/inbox.md").read_text(), re.DOTALL)[1]
    block = block.replace("443", f"127.0.0.1:{port}").replace("/etc/ssl/inbox", f"{folder}/inbox")
    temporary = "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}}"
        f"http {{ access_log off; {temporary} {block.replace('http://127.0.0.1:7411', address)} }}"
    )
    certificate = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=inbox.localhost -keyout inbox.key -out inbox.crt"
    subprocess.run(["openssl", *certificate.split()], cwd=folder, check=True, capture_output=True)
    with subprocess.Popen(["/usr/sbin/nginx", "-e", "stderr", "-c", folder / "nginx.conf"]) as nginx:
        try:
            while not (folder / "pid").exists():
                assert nginx.poll() is None
                time.sleep(0.05)
            yield
        finally:
            nginx.terminate()


@contextmanager
def behind_tls(desk, folder, *flags):
    """The public address of the desk's inbox."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    public = f"https://inbox.localhost:{port}"
    with desk.serving("--url", public, *flags) as (_, address), proxying(folder, port, address):
        yield public
