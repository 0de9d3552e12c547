"""The real linters and type checkers, as `hookgate init --checks` writes them."""

import os

import pytest

FIX = "\nFix these before you finish. Earlier findings are not listed, and need no fix."
OLD = 500
# The project's files, the file that the turn changes, the text that it puts before it, and the one new finding.
CHECKS = {
    "ruff": (
        {"ruff.toml": 'fix = true\nlint.select = ["F"]', "src/a.py": "".join(f"import m{n}\n" for n in range(OLD))},
        *("src/a.py", "import json\n", "src/a.py:1: F401 [*] `json` imported but unused"),
    ),
    "eslint": (
        {"eslint.config.js": 'module.exports = [{rules: {"no-debugger": "warn"}}]', "src/a.js": "f();\ndebugger;\n" * OLD},
        *("src/a.js", "debugger;\ng();\n", "src/a.js:1: warning Unexpected 'debugger' statement no-debugger"),
    ),
    "tsc": (
        {
            "tsconfig.json": '{"compilerOptions": {"types": []}, "include": ["src"]}',
            "src/a.ts": "export function f(a: number) {}\nconst old: string = 1;",
            "src/b.ts": 'import { f } from "./a";\nf(1);\nconst old: string = 1;',
        },
        *("src/a.ts", "export function f(a: never): void;\n"),
        "src/b.ts:2: error TS2345: Argument of type '1' is not assignable to parameter of type 'never'.",
    ),
    "clippy": (
        {"Cargo.toml": '[package]\nname = "a"\nedition = "2021"', "src/lib.rs": "pub fn old() -> u8 {\n    return 1;\n}"},
        *("src/lib.rs", "pub fn new() -> u8 {\n    return 2;\n}\n\n", "src/lib.rs:2: warning: unneeded `return` statement"),
    ),
    "go-vet": (
        {"go.mod": "module a\n\ngo 1.21", "src/a.go": "package a\n\nfunc old(a int) { a = a }"},
        *("src/b.go", "package a\n\nfunc added(b int) { b = b }\n", "src/b.go:3: self-assignment of b"),
    ),
    "biome": (
        {"biome.json": '{"formatter": {"enabled": false}}', "src/a.js": "f();\ndebugger;\n" * 30},
        *("src/a.js", "debugger;\ng();\n", "src/a.js:1: lint/suspicious/noDebugger FIXABLE"),
    ),
}  # fmt: skip


def project(make_repo, files, policy=""):
    repo = make_repo(files | {".gitignore": "node_modules\ntarget\nCargo.lock\nran"})
    if policy:
        repo.write(".claude/hookgate.toml", f"version = 1\n{policy}")
    else:
        assert repo.sh(f"HOME=$PWD/.. {os.environ['HOOKGATE_TEST_BINARY']} init --checks") == 0
    repo.commit()
    repo.send("UserPromptSubmit", {"prompt": "Go"})
    return repo


@pytest.mark.parametrize("name", CHECKS)
def test_only_what_the_turn_added_sends_claude_back(make_repo, name):
    files, file, added, finding = CHECKS[name]
    repo = project(make_repo, files)
    old = repo.read(file) if file in files else ""
    repo.write(file, added + old)
    heading, found, last = repo.send("Stop")["reason"].split("\n")
    assert (heading, "\n" + last) == (f"hookgate: The check {name} has new findings from this turn:", FIX)
    assert found.startswith(finding)
    assert repo.read(file) == added + old
    repo.write(file, ("# A note\n" if name == "ruff" else "// A note\n") + (old or "package a\n"))
    assert repo.send("Stop") == {}


RUFF = "[checks.lint]\nmatch = '*.py'\ncommand = ['ruff', 'check', '--select=F', '{files}']\n"
UNUSED = "The check lint has new findings from this turn:\nsrc/a.py:1: F401 [*] `json` imported but unused"


def test_after_three_returns_the_user_is_told(make_repo):
    repo = project(make_repo, {"src/a.py": ""}, RUFF)
    repo.write("src/a.py", "import json\n")
    assert [repo.send("Stop")["reason"] for _ in range(3)] == [f"hookgate: {UNUSED}{FIX}"] * 3
    assert repo.send("Stop") == {"systemMessage": f"Claude finished with findings that it has not fixed. {UNUSED}"}
    repo.send("UserPromptSubmit", {"prompt": "Go on"})
    repo.write("src/a.py", "import json\n\nA = 1\n")
    assert repo.send("Stop") == {}


def test_committed_work_is_checked_and_a_moved_file_keeps_its_old_findings(make_repo):
    repo = project(make_repo, {"src/a.py": "", "src/old.py": "import os\n\nA = 1\nB = 2"}, RUFF)
    repo.write("src/a.py", "import json\n")
    repo.commit()
    repo.sh("mv src/old.py src/moved.py && echo 'C = 3' >>src/moved.py")
    assert repo.send("Stop")["reason"] == f"hookgate: {UNUSED}{FIX}"


def test_after_an_edit_findings_are_context_and_are_cut(make_repo):
    repo = project(make_repo, {"src/a.py": "import os"}, RUFF + "on = 'edit'")
    assert repo.edit("src/a.py", "import json\nimport os\n", original="import os\n")[1] == UNUSED
    told = repo.edit("src/b.py", "".join(f"import m{n}\n" for n in range(OLD)))[1].split("\n")
    assert (len(told), told[-1]) == (22, "And 480 more.")
    assert repo.send("Stop") == {}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("'absent'", "absent is not installed. Install it, or remove the check from the policy."),
        (
            "'sh', '-c', 'echo Broken; exit 2'",
            "it failed without naming a line. Run `sh -c echo Broken; exit 2` to see why: Broken",
        ),
        ("'sleep', '30'", "it did not finish in 1 s. Raise `[format] timeout` if it needs longer."),
    ],
)
def test_a_check_that_does_not_work_tells_the_user_once(make_repo, command, cause):
    repo = project(
        make_repo, {"src/a.py": ""}, f"[format]\ntimeout = '1s'\n[checks.lint]\nmatch = '*.py'\ncommand = [{command}]"
    )
    for number, expected in enumerate([{"systemMessage": f"hookgate's check lint was skipped, because {cause}"}, {}]):
        repo.write("src/a.py", f"A = {number}\n")
        assert repo.send("Stop") == expected


def test_no_process_starts_without_a_matching_change_and_no_secret_is_quoted(make_repo):
    check = "[checks.lint]\nmatch = '*.py'\ncommand = ['sh', '-c', 'touch ran; grep -Hn KEY src/a.py; true']"
    repo = project(make_repo, {"src/a.py": ""}, f"extends = 'hookgate:secrets'\n{check}")
    repo.write("src/notes.md", "A note\n")
    assert repo.send("Stop") == {}
    assert not (repo.root / "ran").exists()
    repo.write(".env", "API_KEY=7e20c9f4b1a6d3850c7f\n")
    start = '{"hook_event_name": "SessionStart", "session_id": "s", "source": "startup"}'
    assert repo.sh(f"echo '{start}' | {os.environ['HOOKGATE_TEST_BINARY']} gate") == 0
    repo.write("src/a.py", "KEY = '7e20c9f4b1a6d3850c7f'\n")
    reason = repo.send("Stop")["reason"]
    assert "src/a.py:1: KEY" in reason
    assert "7e20c9f4b1a6d3850c7f" not in reason
