"""A real PostgreSQL on loopback. `server.py COMMAND...` runs a command with HOOKGATE_TEST_POSTGRES set to one."""

import os
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

PASSWORD = "hunter2-of-the-tests"


class Server:
    def __init__(self, folder):
        self.folder, self.programs = folder, max(Path("/usr/lib/postgresql").glob("*/bin"))
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"postgres://owner:{PASSWORD}@127.0.0.1:{self.port}"

    def run(self, *command):
        # PostgreSQL refuses to run as root.
        user = {"user": 65534, "group": 65534} if os.geteuid() == 0 else {}
        subprocess.run(command, cwd=self.folder, check=True, stdout=subprocess.DEVNULL, **user)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -N 200"
        self.run(self.programs / "pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", options)

    def stop(self):
        self.run(self.programs / "pg_ctl", "stop", "-D", "data", "-m", "immediate")

    def sql(self, text, url=None):
        command = ["psql", url or self.url, "-XAtq", "-v", "ON_ERROR_STOP=1"]
        return subprocess.run(command, input=text, capture_output=True, text=True)


@contextmanager
def running():
    with tempfile.TemporaryDirectory() as scratch:
        server = Server(Path(scratch))
        if os.geteuid() == 0:
            os.chown(scratch, 65534, 65534)
        server.run("sh", "-c", f"echo {PASSWORD} > password")
        server.run(
            server.programs / "initdb", *"-D data -U owner -A scram-sha-256 --pwfile password -E UTF8 -N".split()
        )
        server.start()
        try:
            assert server.sql("CREATE DATABASE owner", f"{server.url}/postgres").returncode == 0
            yield server
        finally:
            server.stop()


if __name__ == "__main__":
    with running() as server:
        sys.exit(subprocess.run(sys.argv[1:], env=os.environ | {"HOOKGATE_TEST_POSTGRES": server.url}).returncode)
