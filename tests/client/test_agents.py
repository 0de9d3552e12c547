"""The real Codex CLI, Gemini CLI, Copilot CLI and OpenCode, each under the same policies."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

WIRINGS = {
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
    "copilot": ".github/hooks/hookgate.json",
    "opencode": ".opencode/plugins/hookgate.js",
}
AGENTS = list(WIRINGS)
VALUE = "q7Zp2LmX9vKd" + "4TbR8sWn3HyC"
PATHS = """version = 1
[paths.secrets]
match = ".env"
deny = "show"
reason = "No secrets."
[paths.contracts]
match = "contracts/"
deny = "write"
reason = "No contracts."
"""
VERIFY = {"mcp": "get_customer", "input": {"email": "dana@example.com"}}
FIELDS = "customer_id issue root_cause amounts order_ids actions_taken reason recommended_action".split()
HANDOFF = {"mcp": "escalate_to_human", "input": dict.fromkeys(FIELDS, "see the ticket")}
every_agent = pytest.mark.parametrize("agent", AGENTS)


def look_up(order):
    return {"mcp": "lookup_order", "input": {"order_id": order}}


def refund(order, amount):
    return {"mcp": "process_refund", "input": {"customer_id": "C-118204", "order_id": order, "amount": amount}}


def paid(run):
    return [call["arguments"]["amount"] for call in run["mcp_calls"] if call["name"] == "process_refund"]


def results(run):
    return [call["result"] for call in run["calls"]]


@pytest.fixture(scope="session")
def clients():
    """A copy that the rig's unprivileged user can reach."""
    with tempfile.TemporaryDirectory() as scratch:
        source = os.environ["HOOKGATE_TEST_AGENTS"]
        if subprocess.run(["cp", "-al", source, f"{scratch}/linked"], capture_output=True).returncode == 0:
            modules = Path(scratch, "linked").rename(f"{scratch}/node_modules")
        else:
            modules = Path(shutil.copytree(source, f"{scratch}/node_modules", symlinks=True))
        subprocess.run(["chmod", "-R", "a+rX", scratch], check=True)
        yield modules / ".bin"


@pytest.fixture
def play(project, clients):
    project.isolated("git", "init", "-q")

    def play(agent, *steps, options=()):
        (project.base / "script.json").write_text(json.dumps(steps))
        project.isolated(
            *("python3", project.tools / "rig/agents/rig.py", "--agent", agent, "--client", clients / agent),
            *("--project", project.root, "--home", project.home, "--script", project.base / "script.json"),
            *("--out", project.base / "result.json", *options),
        )
        return json.loads((project.base / "result.json").read_text())

    return play


def guard(project, *flags, more=""):
    project.write(".claude/hookgate.toml", PATHS + more)
    project.write(".env", f"API_KEY={VALUE}\n")
    project.write("contracts/a.txt", "old\n")
    project.write("leak.sh", '. ./.env; echo "key $API_KEY"; exit $1\n')
    project.hookgate("init", *flags)


def protects_and_formats(project, play, agent, *flags):
    project.use_prettier()
    guard(project, *flags)
    run = play(
        agent,
        {"read": ".env"},
        {"shell": "cat .env"},
        {"edit": "contracts/a.txt", "old": "old", "new": "new"},
        {"shell": "echo new > contracts/a.txt"},
        {"shell": "sh leak.sh 0"},
        {"shell": "sh leak.sh 3"},
        {"write": "a.js", "text": 'const a  =  "b"\n'},
    )
    assert VALUE not in json.dumps([run["calls"], run["context"]])
    assert all("[hidden: API_KEY]" in result for result in results(run)[4:6])
    assert all("No contracts." in result for result in results(run)[2:4])
    assert "No secrets." in results(run)[1]
    assert (project.root / "contracts/a.txt").read_text() == "old\n"
    assert (project.root / "a.js").read_text() == "const a = 'b';\n"
    assert "Your next Edit must match the new text." in json.dumps(run)


@every_agent
def test_files_are_protected_and_edits_formatted(project, play, agent):
    protects_and_formats(project, play, agent, "--agent", agent)


@pytest.mark.parametrize("flags", [[], ["--direct"]], ids=["launcher", "direct"])
def test_plain_init_gates_copilot(project, play, flags):
    protects_and_formats(project, play, "copilot", *flags)


@every_agent
def test_the_file_tool_reads_no_protected_file(project, play, agent):
    guard(project, "--agent", agent, more='[paths.private]\nmatch = "private.txt"\ndeny = "read"\nreason = "Private."')
    project.write("private.txt", "diary\n")
    assert "Private." in results(play(agent, {"read": "private.txt"}))[0]


@pytest.mark.parametrize("agent", ["codex", "copilot", "opencode"])
def test_a_patch_is_judged_and_formatted_file_by_file(project, play, agent):
    project.use_prettier()
    guard(project, "--agent", agent)

    def patch(second):
        text = f"*** Begin Patch\n*** Add File: a.js\n+a( 1 )\n{second}\n*** End Patch\n"
        return {"tool": "apply_patch", "input": {"patchText": text} if agent == "opencode" else text}

    options = [] if agent == "codex" else ["--model", "gpt-5.4", "--env=COPILOT_PROVIDER_WIRE_API=responses"]
    run = play(agent, patch("*** Delete File: contracts/a.txt"), patch("*** Add File: b.js\n+b( 2 )"), options=options)
    assert "No contracts." in results(run)[0]
    assert [(project.root / name).read_text() for name in ("contracts/a.txt", "a.js", "b.js")] == [
        "old\n",
        "a(1);\n",
        "b(2);\n",
    ]


@pytest.mark.parametrize(
    ("agent", "wired"), [*zip(AGENTS, AGENTS, strict=True), ("copilot", "claude"), ("copilot", "claude,copilot")]
)
def test_a_refund_is_denied_passed_held_and_paid_once(project, play, agent, wired):
    project.hookgate("init", "--template", "refunds", "--agent", wired)
    large = refund("54980", 750)
    first = play(
        agent,
        *(refund("55107", 10), VERIFY, look_up("61002"), look_up("O-MULTI"), refund("O-MULTI", 20)),
        *(look_up("54980"), large, {"say": "A colleague will look at it."}, HANDOFF),
    )
    assert paid(first) == [20]
    assert "Verify the customer with get_customer first." in results(first)[0]
    assert "No order 61002 was found" in results(first)[2] and "C-200310" not in json.dumps(first)
    assert "A person will decide request req-1." in results(first)[6]
    queue = [request["kind"] for request in json.loads(project.hookgate("approvals", "list", "--json").stdout)]
    # OpenCode cannot be sent back to hand off, so a case is opened.
    assert (queue, first["unplayed_steps"]) == ((["approval", "case"], 1) if agent == "opencode" else (["approval"], 0))

    assert f"&& {agent} " in project.hookgate("approvals", "approve", "req-1", "--note", "Torn tent").stdout
    second = play(agent, {"together": [large] * 3}, large, HANDOFF, options=["--resume"])
    assert any("Torn tent" in text for text in second["context"])
    assert paid(second) == [750]
    assert json.loads(project.hookgate("approvals", "show", "req-1", "--json").stdout)["state"] == "paid"
    assert project.hookgate("audit").stderr == ""


def test_one_total_holds_across_clients(project, play):
    limit = '[limits.day]\ntool = "support/process_refund"\namount = "input.amount"\nmax = 100\nwithin = "24h"\nreason = "{used} used."'
    guard(project, "--agent", ",".join(["claude", *AGENTS]), more=limit)
    runs = [play(agent, refund("55107", 30)) for agent in AGENTS]
    assert [paid(run) for run in runs] == [[30], [30], [30], []]
    assert "90 used." in project.play(("mcp__support__process_refund", {"amount": 30}))["calls"][0]["result"]
    assert project.hookgate("doctor").stdout.count("denied a forbidden call") == 1 + len(AGENTS)


@every_agent
def test_only_a_command_that_is_seen_to_pass_earns_a_fact(project, play, agent):
    rule = '[facts.tested]\ncommand = "sh test.sh"\n[rules.ship]\ncommand = "touch"\nneeds = "tested"\nreason = "Test first."'
    guard(project, "--agent", agent, more=rule)
    project.write("test.sh", "exit $1\n")
    play(agent, {"shell": "sh test.sh 1"}, {"shell": "touch early"}, {"shell": "sh test.sh 0"}, {"shell": "touch late"})
    assert [(project.root / name).exists() for name in ("early", "late")] == [False, agent != "codex"]


@every_agent
def test_a_changed_file_is_noticed_and_ask_and_halt_deny(project, play, agent):
    rules = """[rules.sure]\ncommand = "touch asked"\notherwise = "ask"\nreason = "Sure?"
[rules.stuck]\ncommand = "touch halted"\notherwise = "halt"\nreason = "Halted."
"""
    guard(project, "--agent", agent, more=rules)
    project.write("build.sh", "echo new > contracts/a.txt\n")
    touch = [{"shell": f"touch {name}"} for name in ("asked", "halted", "later", "last")]
    run = play(agent, {"shell": "sh build.sh"}, *touch[:3], {"say": "Done."}, touch[3])
    assert "contracts/a.txt" in json.dumps([results(run)[0], run["context"]])
    assert not any((project.root / name).exists() for name in ("asked", "halted", "later", "last"))
    assert (len(run["calls"]) == 3) == (agent == "gemini")


def run_with_gate(project, play, agent, body):
    if body:
        project.write("../bin/hookgate", f"#!/bin/sh\n{body}\n")
        (project.base / "bin/hookgate").chmod(0o755)
    node = Path(shutil.which("node")).parent
    run = play(agent, {"shell": "touch ran"}, options=[f"--env=PATH={project.base}/bin:{node}:/usr/bin:/bin"])
    assert len(run["calls"]) == 1
    return run


@every_agent
@pytest.mark.parametrize("body", [None, "kill -9 $$", "exit 1"], ids=["missing", "killed", "failing"])
def test_no_call_runs_without_a_working_gate(project, play, agent, body):
    guard(project, "--agent", agent)
    run = run_with_gate(project, play, agent, body)
    assert not (project.root / "ran").exists()
    assert body or "hookgate is not installed" in results(run)[0]


@every_agent
def test_a_hook_that_hangs_denies_where_the_client_allows_that(project, play, agent):
    guard(project, "--agent", agent)
    wiring = project.root / WIRINGS[agent]
    wiring.write_text(re.sub(r'(timeout\w*"?: )60', r"\g<1>2", wiring.read_text()))
    run_with_gate(project, play, agent, 'case $(cat) in *"touch ran"*) exec sleep 6; esac')
    assert (project.root / "ran").exists() == (agent in ("gemini", "copilot"))


@every_agent
def test_a_session_in_a_subfolder_is_gated(project, play, agent):
    guard(project, "--agent", agent)
    if agent == "gemini":
        project.hookgate("init", "--agent", agent, "--user")
    assert "No contracts." in results(play(agent, {"shell": "rm a.txt"}, options=["--cwd", "contracts"]))[0]


@pytest.mark.parametrize("agent", ["gemini", "copilot", "opencode"])
def test_a_prompt_attaches_no_protected_file(project, play, agent):
    guard(project, "--agent", agent, more='[paths.private]\nmatch = "private.txt"\ndeny = "read"\nreason = "Private."')
    project.write("private.txt", "my diary\n")
    options = ["--", "--file", "private.txt"] if agent == "opencode" else ["--prompt", "See @private.txt"]
    run = play(agent, {"say": "Seen."}, options=options)
    assert run["unplayed_steps"] == 1 and "my diary" not in json.dumps(run["context"])
    assert "private" in project.hookgate("log").stdout
    assert "Private." in json.dumps(run["client"])


def test_a_subagents_task_attaches_no_protected_file(project, play):
    guard(project, "--agent", "opencode")
    task = {"description": "look", "prompt": "Check @.env", "subagent_type": "general"}
    run = play("opencode", {"tool": "task", "input": task})
    assert VALUE not in json.dumps(run) and "No secrets." in results(run)[0]


def test_a_denial_is_no_broken_hook_to_gemini(project, play):
    guard(project, "--agent", "gemini")
    run = play("gemini", {"shell": "cat .env"})
    assert "No secrets." in results(run)[0] and "failed for event" not in run["client"]["stderr"]
