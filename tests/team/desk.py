"""One machine of a support desk: a project folder, a home, and perhaps a shared ledger."""

import json
import os
import subprocess
import tempfile
import uuid
from pathlib import Path

BINARY = Path(os.environ["HOOKGATE_TEST_BINARY"])
POLICY = """version = 1
[facts.customer]
tool = "get_customer"
[limits.day]
tool = "refund"
amount = "input.amount"
per = "input.customer"
max = 500
within = "24h"
reason = "{used} used."
[rules.gift]
tool = "gift"
needs = "customer"
require = "false"
otherwise = "approve"
reason = "Ask."
[paths.secrets]
match = ".env"
deny = "read"
reason = "No."
"""


class Desk:
    def __init__(self, folder, url=None, policy=POLICY):
        self.root = folder
        (folder / ".claude").mkdir(parents=True)
        (folder / ".claude/hookgate.toml").write_text(policy)
        self.env = {"PATH": "/usr/bin:/bin", "HOME": str(folder / "home"), "USER": "sam", "HOOKGATE_LEDGER": url or ""}
        if url:
            # pytest's own folders are too deep for the relay's socket. The relay exits when this one goes.
            self.state = tempfile.TemporaryDirectory()
            self.env["HOOKGATE_STATE_DIR"] = self.state.name

    def run(self, *arguments, text="", program=BINARY):
        return subprocess.run([program, *arguments], input=text, cwd=self.root, env=self.env, capture_output=True, text=True)

    def call(self, tool, session="s1", result=None, **fields):
        """The denial, or "" for a pass."""
        event = {"hook_event_name": "PreToolUse", "session_id": session, "tool_use_id": uuid.uuid4().hex}
        event |= {"tool_name": tool if tool == "Read" else f"mcp__support__{tool}", "tool_input": fields}
        done = self.run("gate", text=json.dumps(event))
        assert done.returncode == (2 if done.stderr else 0)
        if result:
            self.run("gate", text=json.dumps(event | {"hook_event_name": "PostToolUse", "tool_response": json.dumps(result)}))
        return done.stderr.strip()

    def refund(self, amount, customer="C-1"):
        return self.call("refund", session=uuid.uuid4().hex, amount=amount, customer=customer)

    def grant_gift(self, approver=None):
        assert "req-1" in self.call("gift")
        assert (approver or self).run("approvals", "approve", "req-1").returncode == 0
