"""The Windows packages under Wine, in a project that was wired on Linux. `.ci/windows` runs these."""

import json
import os
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest

BOX, DIST = Path(os.environ["HOOKGATE_TEST_BOX"]), Path(os.environ["HOOKGATE_TEST_DIST"])
RIG = Path(__file__).parent.parent / "rig"
DRIVE = BOX / "w/.wine/drive_c"
ROOT, HOME = DRIVE / "proj", DRIVE / "users/nobody"
KEY = "7e20c9f4b1a6d3850c7f"
SHELLS = {"Git Bash": (), "PowerShell": ("--env", "NO_BASH=1")}


def from_wheel(package, folder):
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(next(DIST.glob(f"{package}-*.whl"))) as wheel:
        (folder / f"{package}.exe").write_bytes(wheel.read(next(n for n in wheel.namelist() if n.endswith(f"/{package}.exe"))))


def install(form):
    if form == "npm":
        with tarfile.open(next(DIST.glob("hookgate-win32-x64-*.tgz"))) as package:
            package.extractall(ROOT / "node_modules/@hookgate", filter="data")
        (ROOT / "node_modules/@hookgate/package").rename(ROOT / "node_modules/@hookgate/win32-x64")
    else:
        from_wheel("hookgate", ROOT / ".venv/Scripts" if form == "PyPI" else DRIVE / "bin")


@pytest.fixture
def wire(tmp_path):
    for folder in (ROOT, DRIVE / "bin", HOME / ".hookgate", DRIVE / "msys/home", HOME / "AppData/Local/hookgate"):
        shutil.rmtree(folder, ignore_errors=True)
    (ROOT / "src").mkdir(parents=True)
    (ROOT / ".env").write_text(f"API_KEY={KEY}\n")
    (ROOT / "a.txt").write_text("é\n")

    def init(*options):
        env = {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}
        subprocess.run([os.environ["HOOKGATE_TEST_BINARY"], "init", *options], cwd=ROOT, env=env, check=True, capture_output=True)

    return init


def in_box(*command, text=""):
    (BOX / "w/input").write_text(text)
    line = ["sh", "-c", 'cd /w/.wine/drive_c/proj; cat /w/input | "$@" 2>/dev/null | cat', "sh", *command]
    return subprocess.run([RIG / "windows.sh", "run", BOX, *line], capture_output=True, text=True, timeout=300, check=False).stdout


def hookgate(*arguments, env=(), event=None):
    paths = "WINEPATH=C:\\bin;C:\\pwsh;C:\\msys\\usr\\bin"
    return in_box("env", paths, *env, "wine", "C:\\bin\\hookgate.exe", *arguments, text=json.dumps(event))


def play(shell, *calls):
    (BOX / "w/script.json").write_text(json.dumps([{"tool_use": [{"name": name, "input": words}]} for name, words in calls]))
    (BOX / "w/out.json").unlink(missing_ok=True)
    rig = ("python3", "/w/rig/rig.py", "--mode", "bypassPermissions", "--client", "/w/claude", "--timeout", "120")
    files = ("--project", "/w/.wine/drive_c/proj", "--script", "/w/script.json", "--out", "/w/out.json")
    in_box(*rig, *files, "--env", "CLAUDE_CODE_USE_POWERSHELL_TOOL=1", *SHELLS[shell])
    return [call["result"] for call in json.loads((BOX / "w/out.json").read_text())["calls"]]


def read(path):
    return ("Read", {"file_path": path})


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize("form", ["npm", "PyPI", "PATH"])
def test_a_session_is_gated(wire, shell, form):
    wire()
    install(form)
    piped = ("PowerShell", {"command": "Get-ChildItem -Force .e* | Get-Content; exit 1"})
    plain, secret, listed, removed = play(
        shell, read("C:\\proj\\a.txt"), read("C:\\proj\\.env"), piped, ("PowerShell", {"command": "cmd /c rd /s /q ."})
    )
    assert "é" in plain
    assert all("hookgate: This would read .env." in result for result in (secret, listed))
    assert removed.endswith("Rule: remove-all")


def test_a_missing_binary_blocks_with_the_teams_hint(wire):
    # Under Git Bash this takes `cat` and `grep`, which the box lacks.
    wire("--install-hint", "Run 'winget' “now”: $HOME \\ é")
    [result] = play("PowerShell", read("C:\\proj\\a.txt"))
    assert result.endswith("error: hookgate is not installed, so tool calls are blocked. Run 'winget' “now”: $HOME \\ é")


@pytest.mark.parametrize("shell", SHELLS)
def test_a_session_stays_gated_without_the_launchers(wire, shell):
    wire()
    install("npm")
    play(shell, read("C:\\proj\\a.txt"))
    shutil.rmtree(ROOT / ".claude/hooks")
    plain, secret = play(shell, read("C:\\proj\\a.txt"), read("C:\\proj\\.env"))
    assert "é" in plain
    assert secret.endswith("Rule: secrets")


def test_git_bash_has_the_filter(wire):
    wire()
    install("PATH")
    [result] = play("Git Bash", ("Bash", {"command": ". ./.env; echo $API_KEY; exit 3"}))
    assert result.startswith("Exit code 3")
    assert "[hidden: API_KEY]" in result
    assert KEY not in result


@pytest.mark.parametrize("env", [(), ("CLAUDE_CODE_GIT_BASH_PATH=C:\\msys\\usr\\bin\\bash.exe",)])
def test_doctor_says_that_the_gate_holds(wire, env):
    wire()
    install("PATH")
    assert hookgate("doctor", env=env).rstrip().endswith("The gate holds.")


def test_each_spelling_of_a_path_is_judged(wire):
    wire()
    install("PATH")
    (ROOT / "service-account-shop.json").write_text(f'{{"private_key": "{KEY}"}}')
    listing = in_box("wine", "cmd", "/c", "dir", "/x", "service*").split()
    [short] = [word for word in listing if "~" in word]
    secrets = [
        *("C:\\proj\\.env", "c:/PROJ/.ENV", "/c/proj/.env", "C:\\proj\\src\\..\\.env", "\\proj\\.env", "\\\\?\\C:\\proj\\.env"),
        *(".env.", ".env ", ".env::$DATA", "C:\\proj.\\.env", short),
    ]
    verdicts = {}
    for path in [*secrets, "C:\\PROJ\\a.txt", ".env.example"]:
        event = {"hook_event_name": "PreToolUse", "session_id": "s", "cwd": "C:\\proj", "tool_name": "Read"}
        verdicts[path] = "Rule: secrets" in hookgate("hook", event=event | {"tool_input": {"file_path": path}})
    assert [path for path, is_denied in verdicts.items() if is_denied] == secrets


def test_an_edit_is_formatted_and_replaced_work_comes_back(wire):
    wire()
    install("PATH")
    from_wheel("ruff", ROOT / ".venv/Scripts")
    (ROOT / "ruff.toml").write_text("")
    written = ("Write", {"file_path": "C:\\proj\\src\\a.py", "content": "a  = 1\n"})
    play("PowerShell", written, ("PowerShell", {"command": "Set-Content a.txt lost"}))
    assert (ROOT / "src/a.py").read_text() == "a = 1\n"
    assert (ROOT / "a.txt").read_text() == "lost\n"
    hookgate("restore", "a.txt")
    assert (ROOT / "a.txt").read_text() == "é\n"


def test_a_refund_is_held_and_passes_once_it_is_approved(wire):
    (ROOT / ".claude").mkdir()
    limit = "tool = 'refund'\namount = 'input.amount'\nmax = 500\notherwise = 'approve'\nreason = 'Too much.'"
    (ROOT / ".claude/hookgate.toml").write_text(f"version = 1\n[limits.size]\n{limit}\n")
    wire()
    install("PATH")

    def refund(number):
        call = {"tool_name": "mcp__shop__refund", "tool_input": {"amount": 750}, "tool_use_id": f"t{number}"}
        return hookgate("hook", event={"hook_event_name": "PreToolUse", "session_id": "s", "cwd": "C:\\proj"} | call)

    assert "A person will decide request req-1." in refund(1)
    hookgate("approvals", "approve", "req-1")
    assert refund(2) == ""
    assert "request req-2" in refund(3)
