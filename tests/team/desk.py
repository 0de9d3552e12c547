"""One machine of a support desk: a project folder, a home, and perhaps a shared ledger."""

import json
import os
import re
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

BINARY = Path(os.environ["HOOKGATE_TEST_BINARY"])
INBOX = BINARY.with_name("hookgate-inbox")
FIELDS = "customer_id issue root_cause amounts order_ids actions_taken reason recommended_action".split()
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


def template(name):
    return (Path(__file__).resolve().parents[2] / f"settings-templates/{name}/hookgate.toml").read_text()


class Desk:
    def __init__(self, folder, url=None, policy=POLICY, is_started=True):
        self.root = folder
        (folder / ".claude").mkdir(parents=True)
        (folder / ".claude/hookgate.toml").write_text(policy)
        self.env = {"PATH": "/usr/bin:/bin", "HOME": str(folder / "home"), "USER": "sam", "HOOKGATE_LEDGER": url or ""}
        if url:
            # pytest's own folders are too deep for the relay's socket. The relay exits when this one goes.
            self.state = tempfile.TemporaryDirectory()
            self.env["HOOKGATE_STATE_DIR"] = self.state.name
        if is_started:
            # It fails where a test means the database to be out of reach.
            self.run("ledger", "create")

    def run(self, *arguments, text="", program=BINARY):
        return subprocess.run(
            [program, *arguments], input=text, cwd=self.root, env=self.env, capture_output=True, text=True
        )

    def call(self, tool, session="s1", result=None, **fields):
        """The denial, or "" for a pass."""
        event = {"hook_event_name": "PreToolUse", "session_id": session, "tool_use_id": uuid.uuid4().hex}
        event |= {
            "tool_name": tool if tool.startswith(("Read", "mcp__")) else f"mcp__support__{tool}",
            "tool_input": fields,
        }
        done = self.run("gate", text=json.dumps(event))
        assert done.returncode == (2 if done.stderr else 0)
        if result:
            self.run(
                "gate", text=json.dumps(event | {"hook_event_name": "PostToolUse", "tool_response": json.dumps(result)})
            )
        return done.stderr.strip().removeprefix("hookgate: ")

    def refund(self, amount, customer="C-1"):
        return self.call("refund", session=uuid.uuid4().hex, amount=amount, customer=customer)

    def grant_gift(self, approver=None):
        assert "req-1" in self.call("gift")
        assert (approver or self).run("approvals", "approve", "req-1").returncode == 0

    def token(self, name, *flags):
        return self.run("token", "add", name, *flags, program=INBOX).stdout.split()[-1]

    @contextmanager
    def serving(self, *flags):
        """The link that signs in, unless --url is given, and the inbox's address."""
        command = [INBOX, "--listen", "127.0.0.1:0", *flags]
        with subprocess.Popen(command, cwd=self.root, env=self.env, stdout=subprocess.PIPE, text=True) as inbox:
            try:
                greeting = inbox.stdout.readline()
                yield greeting.split()[-1], "http://" + re.search(r"127\.0\.0\.1:\d+", greeting)[0]
            finally:
                inbox.kill()
