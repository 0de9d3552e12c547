"""The real Agent SDKs. HOOKGATE_TEST_AGENT_SDK names a folder with their `node_modules` and `python` packages."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from conftest import TESTS, Project, link_or_copy, scripted
from test_refunds import HANDOFF, VERIFY, look_up, refund

Json = dict[str, Any]

LOOK_UP = ("mcp__shop__lookup_order", {"order_id": "1001"})
REFUND = ("mcp__shop__process_refund", {"order_id": "1001", "amount": 750})
ESCALATE = ("mcp__shop__escalate_to_human", {"summary": "The tent arrived torn."})
EXAMPLES = pytest.mark.parametrize("example", ["node --import tsx agent.ts", "python3 agent.py"])


@pytest.fixture(scope="session")
def sdk() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "sdk"
        shutil.copytree(os.environ["HOOKGATE_TEST_AGENT_SDK"], folder, symlinks=True, copy_function=link_or_copy)
        shutil.copy(TESTS / "client/chat.py", folder)
        subprocess.run(["chmod", "-R", "a+rX", scratch], check=True)
        yield folder


class App:
    def __init__(self, project: Project, sdk: Path) -> None:
        self.project, self.sdk = project, sdk
        self.calls = project.base / "calls.jsonl"
        server = [str(project.tools / "rig/support_server.py"), str(self.calls)]
        self.servers = {"support": {"command": "python3", "args": server}}
        (project.base / "node_modules").symlink_to(sdk / "node_modules")

    def run(self, command: list[Any], *turns: Any) -> Json:
        script, rig = self.project.base / "script.json", self.project.tools / "rig/app.py"
        script.write_text(json.dumps([scripted(turn) for turn in turns]))
        done = self.project.isolated("python3", rig, script, "env", f"PYTHONPATH={self.sdk}/python", *command)
        return json.loads(done.stdout)

    def example(self, example: str, arguments: list[str], *turns: Any) -> Json:
        local = shutil.ignore_patterns("node_modules", ".venv")
        shutil.copytree(TESTS.parent / "examples/agent-sdk", self.project.root, ignore=local, dirs_exist_ok=True)
        self.project.hookgate("ledger", "create")
        return self.run([*example.split(), *arguments], *turns)

    def chat(self, *turns: Any, **options: Any) -> Json:
        """With the rig's support desk, and what `hookgate settings` prints unless `options` says otherwise."""
        usual: Json = {"mcp_servers": self.servers, "allowed_tools": ["mcp__support"], "tools": []}
        usual["settings"] = self.project.hookgate("settings").stdout
        self.calls.touch()
        run = self.run(["python3", self.sdk / "chat.py", self.project.root, json.dumps(usual | options)], *turns)
        assert run["exit_code"] == 0, run["stderr"]
        return run

    def paid(self) -> list[float]:
        calls = map(json.loads, self.calls.read_text().splitlines())
        return [call["arguments"]["amount"] for call in calls if call["name"] == "process_refund"]

    def queue(self) -> list[Json]:
        return json.loads(self.project.hookgate("approvals", "list", "--json").stdout)


@pytest.fixture
def app(project: Project, sdk: Path) -> App:
    return App(project, sdk)


@pytest.fixture
def desk(app: App) -> App:
    app.project.hookgate("init", "--template", "refunds")
    return app


@EXAMPLES
def test_an_example_holds_a_refund_and_pays_it_once_after_approval(app: App, example: str) -> None:
    others = ("mcp__shop__lookup_order", {"order_id": "1002"})
    first = app.example(example, ["C-1", "My tent is torn."], others, LOOK_UP, REFUND, "Bye.", ESCALATE, "Handed off.")
    assert (first["exit_code"], first["stderr"]) == (0, "")
    (session,) = re.fullmatch(r"Handed off\.\nSession: (\S+)\n", first["stdout"]).groups()
    assert "No order 1002 was found for this customer." in first["calls"][0]["result"]
    assert "C-2" not in json.dumps([first["calls"], first["context"]])
    assert "A person will decide request req-1." in first["calls"][2]["result"]
    assert "The tent arrived torn." in app.project.hookgate("approvals", "show", "req-1").stdout

    app.project.hookgate("approvals", "approve", "req-1", "--note", "Seen the photo")
    second = app.example(example, ["C-1", "Any news?", session], REFUND, REFUND, "Refunded.")
    assert any("Seen the photo" in text for text in second["context"])
    assert "Handed off." in second["requests"][-1]
    assert second["stdout"] == f"Paid $750 on order 1001\nRefunded.\nSession: {session}\n"
    assert app.queue() == []
    app.project.hookgate("audit")


@EXAMPLES
def test_an_example_that_runs_out_of_turns_with_a_handoff_owed_opens_a_case(app: App, example: str) -> None:
    run = app.example(example, ["C-1", "My tent is torn."], LOOK_UP, REFUND, *[LOOK_UP] * 8)
    assert (run["exit_code"], run["stderr"]) == (1, "")
    assert run["stdout"].startswith("The run ended early: error_max_turns\n")
    assert [(row["kind"], row["rule"]) for row in app.queue()] == [("approval", "large-order"), ("case", "hand-off")]


def test_a_session_that_stays_open_gets_its_case_from_finish_and_only_one(desk: App) -> None:
    run = desk.chat(VERIFY, look_up("54980"), refund("54980", 750), HANDOFF, max_turns=3, setting_sources=[])
    assert run["stdout"] == "Case req-2 is open, under the rule hand-off-held-refunds.\n"
    assert [row["kind"] for row in desk.queue()] == ["approval", "case"]


@pytest.mark.parametrize(
    "options",
    [
        {"setting_sources": []},
        {"cwd": "service"},
        {"cwd": "../home"},
        {"cwd": "hooks-off"},
        {"env": {"CLAUDE_CODE_SIMPLE": "1"}},
    ],
    ids=json.dumps,
)
def test_the_printed_settings_hold_where_the_projects_own_do_not(desk: App, options: Json) -> None:
    desk.project.write("service/README", "")
    desk.project.write("hooks-off/.claude/settings.json", '{"disableAllHooks": true}')
    run = desk.chat(refund("54980", 750), **options)
    assert "Verify the customer with get_customer first." in run["calls"][0]["result"]
    assert desk.paid() == []
    desk.chat(refund("54980", 750), **options, settings=None)
    assert desk.paid() == [750]


def test_safe_mode_does_not_switch_the_gate_off(app: App) -> None:
    run = app.example("CLAUDE_CODE_SAFE_MODE=1 python3 agent.py", ["C-1", "Refund me."], REFUND)
    assert "Look up order 1001 with lookup_order first." in run["calls"][0]["result"]


def test_wired_twice_a_grant_pays_once(desk: App) -> None:
    large = refund("54980", 750)
    desk.chat(VERIFY, look_up("54980"), large, HANDOFF, setting_sources=["project"])
    (request,) = desk.queue()
    desk.project.hookgate("approvals", "approve", request["id"])
    desk.chat(large, large, setting_sources=["project"], resume=request["session"])
    assert desk.paid() == [750]
    desk.project.hookgate("audit")


def test_the_printed_command_resumes_the_session_with_its_gate(desk: App) -> None:
    large = refund("54980", 750)
    desk.project.write("service/README", "")
    desk.chat(VERIFY, look_up("54980"), large, HANDOFF, cwd="service")
    resume = json.loads(desk.project.hookgate("approvals", "approve", "req-1", "--json").stdout)["resume"]
    line = f'{resume} --allowedTools mcp__support --mcp-config "$1" -p "Go on." </dev/null'
    path = f"PATH={desk.project.tools}:{desk.project.path}"
    desk.run([path, "sh", "-c", line, "sh", json.dumps({"mcpServers": desk.servers})], large, large)
    assert desk.paid() == [750]


def test_sessions_with_homes_of_their_own_share_the_totals(desk: App) -> None:
    for home in ("one", "two"):
        (desk.project.base / home).mkdir()
        variables = {"HOME": str(desk.project.base / home)}
        desk.chat(VERIFY, look_up("55107"), refund("55107", 200), setting_sources=[], env=variables)
    assert desk.paid() == [200]


def test_tools_that_are_allowed_beside_the_gate_are_lost_with_it(desk: App) -> None:
    desk.project.write("own.json", '{"permissions": {"allow": ["mcp__support"]}}')
    spoiled = json.loads(desk.project.hookgate("settings", "--merge", "own.json").stdout) | {"model": 5}
    options = {"settings": json.dumps(spoiled), "setting_sources": [], "permission_mode": "dontAsk"}
    desk.chat(refund("54980", 750), **options, allowed_tools=[])
    assert desk.paid() == []
    desk.chat(refund("54980", 750), **options)
    assert desk.paid() == [750]
