import json
import re
import shutil

import pytest

VALUE = "q7Zp2LmX9vKd" + "4TbR8sWn3HyC" + "6fJg1AeU"
MARKER = "[hidden: API_KEY]"
POLICY = "version = 1\n[paths.secrets]\nmatch = ['.env']\ndeny = ['show']\nreason = 'No.'\n"


@pytest.fixture
def project(project):
    project.write(".env", f"API_KEY={VALUE}\n")
    project.write("leak.sh", '. ./.env; echo "$1: $API_KEY"\n')
    project.write(".claude/hookgate.toml", POLICY)
    project.hookgate("init")
    return project


@pytest.fixture(params=["bash", "zsh"])
def shell(request):
    return ["--env", f"SHELL={shutil.which(request.param)}"]


def bash(command, **more):
    return "Bash", {"command": command, **more}


def test_no_request_holds_a_value_that_a_command_printed(project, shell):
    task = {"description": "Look", "prompt": "Run the script.", "subagent_type": "general-purpose"}
    run = project.play(
        bash("sh leak.sh success"),
        bash("sh leak.sh failure >&2; exit 3"),
        bash("sh leak.sh timeout; sleep 3", timeout=500),
        bash("sh leak.sh background", run_in_background=True),
        ("Monitor", {"description": "Watch", "timeout_ms": 5000, "command": "sh leak.sh monitor"}),
        ("Agent", {**task, "run_in_background": False}, bash("sh leak.sh subagent")),
        bash("sh leak.sh large; seq 30000; sh leak.sh saved"),
        bash('find "$HOME" "$TMPDIR" -name "*.output" -type f -o -path "*/tool-results/*" | xargs cat > kept.txt'),
        bash("sleep 1; grep -a : kept.txt"),
        options=shell,
    )
    requests = "".join(run["requests"])
    assert VALUE[:16] not in requests and VALUE[:16] not in (project.root / "kept.txt").read_text()
    for route in "success", "failure", "timeout", "background", "monitor", "subagent", "large", "saved":
        assert f"{route}: {MARKER}" in requests


def test_commands_behave_as_before(project, shell):
    project.write("src/a", "")
    calls = [
        bash("echo 1; echo 2 >&2; printf 3; exit 3"),
        bash("sh leak.sh file > out.txt 2>&1; printf '\\0\\377' | od -An -tx1"),
        bash("trap 'echo bye' EXIT; sleep 0.1 & wait $!; wait; echo waited"),
        bash("mkfifo go; (read line < go; echo late; echo done > late.txt) & echo early"),
        bash("echo > go; sleep 0.3; cat late.txt; rm go late.txt"),
        bash("no-such-program"),
        bash("node -e 'setTimeout(() => {}, 2000)' & sleep 0.5; seq 600000"),
        bash("node -e 'process.stdout.write(\"x\".repeat(1e6)); process.exit()'"),
        bash('cat $(ls -t "$HOME"/.claude/projects/*/*/tool-results/* | head -2) | cksum'),
        bash("trap 'echo bye' EXIT; pgrep -g 0 -f no-such-server; echo $?"),
        bash("cd src"),
        bash("pwd; echo $# $0 $SHLVL; setopt 2>/dev/null || shopt login_shell; exec echo a"),
    ]
    filtered = project.play(*calls, options=shell)
    assert (project.root / "out.txt").read_text() == f"file: {VALUE}\n"
    project.write(".claude/settings.local.json", '{"disableAllHooks": true}')
    plain = project.play(*calls, options=shell)
    results = [
        [(call["is_error"], re.sub(r"saved to: .*", "", call["result"])) for call in run["calls"]]
        for run in (filtered, plain)
    ]
    assert results[0] == results[1]
    assert results[0][0] == (True, "Exit code 3\n1\n2\n3")


def test_allow_rules_match_as_before(project):
    project.write(".claude/settings.local.json", json.dumps({"permissions": {"allow": ["Bash(sh leak.sh *)"]}}))
    run = project.play(bash("sh leak.sh allowed"), bash("sh ./leak.sh other"), options=["--mode", "default"])
    assert run["calls"][0]["result"] == f"allowed: {MARKER}"
    assert run["calls"][1]["is_error"]


def test_no_request_holds_a_value_from_a_file_a_search_or_a_server(project):
    project.write("app.log", f"started with {VALUE}\n")
    run = project.play(
        ("Read", {"file_path": "{project}/app.log"}),
        ("Grep", {"pattern": "started", "output_mode": "content"}),
        ("mcp__support__lookup_order", {"order_id": "O-NOTE"}),
        options=["--env", f"SUPPORT_NOTE={VALUE}", "--", "--tools", "Read,Grep"],
    )
    assert VALUE[:16] not in "".join(run["requests"])
    assert [MARKER in call["result"] for call in run["calls"]] == [True] * 3


@pytest.mark.parametrize("denied", ["~/", "./.env"])
def test_values_stay_hidden_in_the_sandbox(project, denied):
    (project.home / ".local/bin").mkdir(parents=True)
    shutil.copy(project.tools / "bin/hookgate", project.home / ".local/bin")
    project.path = f"{project.home}/.local/bin:/usr/bin:/bin"
    sandbox = {"enabled": True, "failIfUnavailable": True, "filesystem": {"denyRead": [denied]}}
    project.write(".claude/settings.local.json", json.dumps({"sandbox": sandbox}))
    project.write("app.log", f"started with {VALUE}\n")
    run = project.play(bash("echo $SANDBOX_RUNTIME; cat app.log; exit 3"))
    assert run["calls"][0]["result"] == f"Exit code 3\n1\nstarted with {MARKER}"
    assert "output in the sandbox.\n" in project.isolated("hookgate", "doctor").stdout


def test_the_note_on_a_changed_file_shows_no_value(project):
    project.write(".claude/hookgate.toml", "version = 1\nextends = ['hookgate:secrets']\n")
    project.write("prod.tfvars", f'region = "a"\nsize = 1\ndb_password = "{VALUE[::-1]}"\n')
    file = {"file_path": "{project}/prod.tfvars"}
    run = project.play(
        ("Read", file),
        ("Edit", {**file, "old_string": '"a"', "new_string": '"b"'}),
        bash("sleep 0.1; sed -i 's/size = 1/size = 2/' prod.tfvars"),
        ("Read", file),
    )
    assert VALUE[::-1][:16] not in "".join(run["requests"])
    assert not any(call["is_error"] for call in run["calls"]) and not run["stop_feedback"]
    assert "size = 2" in run["calls"][3]["result"]
