#!/usr/bin/env python3
"""Run a program that starts the client itself, such as an Agent SDK application, against a scripted model.

Usage: app.py SCRIPT.json COMMAND [ARG...]. It prints the result as JSON.
"""

import json
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

sys.dont_write_bytecode = True
from mock_api import MockApi
from rig import environment


def main(script: str, *command: str) -> None:
    api = MockApi(json.loads(Path(script).read_text()))
    threading.Thread(target=api.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory(prefix="rig-") as scratch:
        variables = environment([], Path.home(), scratch, api.url)
        done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=120, check=False)
    result = {"calls": list(api.calls.values()), "context": api.context, "requests": api.requests}
    print(json.dumps({**result, "exit_code": done.returncode, "stdout": done.stdout, "stderr": done.stderr}))


if __name__ == "__main__":
    main(*sys.argv[1:])
