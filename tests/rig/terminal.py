"""Runs the interactive client under tmux against a scripted model, and prints what a person would see.

Usage: terminal.py CLIENT SCRIPT STEP...   in the project's folder. A step is `type:TEXT`, `key:NAME` or `see:TEXT`.
The output is JSON: the screen at each `see`, and what the hooks have told the model.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from mock_api import MockApi
from rig import environment


def main() -> None:
    client, script, *steps = sys.argv[1:]
    api = MockApi(json.loads(Path(script).read_text()))
    threading.Thread(target=api.serve_forever, daemon=True).start()
    home = Path.home()
    first_run = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": ["dummy-key"], "rejected": []},
        "projects": {os.getcwd(): {"hasTrustDialogAccepted": True}},
    }
    (home / ".claude.json").write_text(json.dumps(first_run))
    with tempfile.TemporaryDirectory() as scratch:
        env = environment([], home, scratch, api.url)

        def tmux(*words: str) -> str:
            command = ["tmux", "-u", "-S", f"{scratch}/socket", *words]
            return subprocess.run(command, env=env, check=True, capture_output=True, text=True).stdout

        def see(text: str) -> str:
            for _ in range(600):
                screen = tmux("capture-pane", "-p", "-S", "-200")
                if text in " ".join(screen.split()):
                    return screen
                time.sleep(0.1)
            sys.exit(f"{text!r} never appeared:\n{screen}")

        tmux(
            "new-session",
            "-d",
            "-x",
            "120",
            "-y",
            "50",
            client,
            "--allowedTools",
            "Bash",
            "--permission-mode",
            "default",
        )
        screens = []
        try:
            for kind, text in (step.split(":", 1) for step in steps):
                if kind == "see":
                    screens.append(see(text))
                else:
                    # The client ignores a key that comes just as a question appears.
                    time.sleep(1)
                    tmux("send-keys", *(["-l"] if kind == "type" else []), text)
        finally:
            tmux("kill-server")
            # The client writes to its temporary folder as it ends.
            time.sleep(1)
    print(json.dumps({"screens": screens, "context": api.context}))


if __name__ == "__main__":
    main()
