"""Each real formatter on a clean, an untidy, an ignored, a broken and a CRLF file, against its own check mode."""

import json
import os
import subprocess
import time
from pathlib import Path

import pytest

MODULES = Path(os.environ["HOOKGATE_TEST_NODE_MODULES"])
DPRINT = {"plugins": [str(MODULES / "@dprint/json/plugin.wasm")], "excludes": ["src/ignored.json"]}
JS = ("js", "const  a={b:1}\nfoo( a )\n", "const a = (\n")
PY = ("py", "a  = { 'b':1 }\nprint( a )\n", "def a(:\n")
# Project files, check command, then the extension, an untidy text and a broken one.
FORMATTERS = {
    "prettier": ({".prettierrc": '{"semi": false}', ".prettierignore": "src/ignored.js"}, "prettier --check {}", *JS),
    "biome": ({"biome.json": '{"files": {"includes": ["**", "!src/ignored.js"]}}'}, "biome format {}", *JS),
    "oxfmt": ({".oxfmtrc.json": '{"semi": false, "ignorePatterns": ["src/ignored.js"]}'}, "oxfmt --check {}", *JS),
    "dprint": ({"dprint.json": json.dumps(DPRINT)}, "dprint check {}", "json", '{"a":1,\n"b":2}\n', '{"a": [}\n'),
    "ruff": ({"ruff.toml": 'exclude = ["src/ignored.py"]'}, "ruff format --no-cache --check {}", *PY),
    "black": ({"pyproject.toml": "[tool.black]\nextend-exclude = '''\nignored # generated\n'''"}, "black --check {}", *PY),
    "rustfmt": (
        {"Cargo.toml": "[package]\nedition = '2021'", "rustfmt.toml": "tab_spaces = 2\nignore = ['src/ignored.rs']"},
        *("rustfmt --edition 2021 --check {}", "rs", "async fn  a( ){\nb()}\n", "fn a( {\n"),
    ),
    "gofmt": ({"go.mod": "module a", ".gitignore": "ignored.go"}, 'test -z "$(gofmt -l {})"', "go", "package  a\nvar b=1\n", "func (\n"),
    "clang-format": (
        {".clang-format": "BasedOnStyle: LLVM", ".clang-format-ignore": "src/ignored.c"},
        *("clang-format --dry-run -Werror {}", "c", "int  a( ){\nreturn 1;}\n", "int  a( {\nreturn ) 1 ];\n"),
    ),
    "shfmt": (
        {".editorconfig": "[*.sh]\nindent_style = space\nindent_size = 2\n[ignored.sh]\nignore = true"},
        *("shfmt -d {}", "sh", "if a;then\nb\nfi\n", "if a; then\n"),
    ),
    "taplo": ({"taplo.toml": 'exclude = ["src/ignored.toml"]'}, "taplo fmt --check - < {}", "toml", "a=1\nb=[1,2]\n", "a = [\n"),
    "stylua": (
        {"stylua.toml": 'indent_type = "Spaces"', ".styluaignore": "src/ignored.lua"},
        *("stylua --check {}", "lua", "if a  then\nb( 1 )\nend\n", "if a then\n"),
    ),
    "tofu": ({".gitignore": "ignored.tf"}, "tofu fmt -check {}", "tf", 'locals {\na="b"\n}\n', "locals {\n"),
}  # fmt: skip


class Repo:
    def __init__(self, base, files):
        self.root = base / "my repo"
        self.env = os.environ | {"HOOKGATE_STATE_DIR": str(base / "state"), "CLAUDE_PROJECT_DIR": str(self.root)}
        self.env["DPRINT_CACHE_DIR"] = str(MODULES / ".dprint")
        for name, text in files.items():
            self.write(name, text + "\n")
        (self.root / "node_modules").symlink_to(MODULES)
        self.sh("git init -q")

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_bytes(text.encode())

    def sh(self, line):
        env = self.env | {"PATH": f"{MODULES}/.bin:{self.env['PATH']}"}
        return subprocess.run(line, shell=True, cwd=self.root, env=env, capture_output=True).returncode

    def edit(self, name, text):
        """The file afterwards, and what Claude is told."""
        self.write(name, text)
        event = {"hook_event_name": "PostToolUse", "session_id": "s", "tool_name": "Write", "cwd": str(self.root / "src")}
        event["tool_input"] = {"file_path": str(self.root / name)}
        hook = [os.environ["HOOKGATE_TEST_BINARY"], "format"]
        done = subprocess.run(hook, input=json.dumps(event), cwd="/", env=self.env, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        told = json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"] if done.stdout else ""
        return (self.root / name).read_bytes().decode(), told

    def workers(self):
        ids = [file.read_text() for file in (self.root.parent / "state/residents").glob("*.pid")]
        return [id for id in ids if Path(f"/proc/{id}/cwd").exists()]


@pytest.fixture
def make_repo(tmp_path):
    yield lambda files: Repo(tmp_path, files)
    subprocess.run(["rm", "-rf", tmp_path], check=True)


@pytest.mark.parametrize("name", FORMATTERS)
def test_formatter(name, make_repo):
    files, check, extension, untidy, broken = FORMATTERS[name]
    repo, file = make_repo({"README": ""} | files), f"src/a b.{extension}"
    check = check.format(f"'{file}'")
    repo.write(file, untidy)
    assert repo.sh(check) != 0

    clean, told = repo.edit(file, untidy)
    assert told.startswith(f"{name} reformatted {file}: line")
    assert repo.sh(check) == 0
    assert repo.edit(file, clean) == (clean, "")
    assert repo.edit(f"src/[id].{extension}", untidy)[0] == clean
    assert repo.edit(f"src/ignored.{extension}", untidy) == (untidy, "")

    after, told = repo.edit(file, broken)
    assert after == broken
    assert told.startswith(f"{name} could not format {file}, which is unchanged: ")

    crlf = untidy.replace("\n", "\r\n")
    repo.edit(file, crlf)
    assert repo.sh(check) == 0
    repo.write(file, crlf)
    repo.sh(f"git add '{file}'")
    assert repo.edit(file, crlf)[0] == clean.replace("\n", "\r\n")
    repo.write(".gitattributes", "* text eol=lf\n")
    repo.edit(file, crlf)
    assert repo.sh(check) == 0


def test_a_syntax_error_names_file_and_line(make_repo):
    for config in ".prettierrc", "biome.json":
        repo = make_repo({config: "{}"})
        assert "src/a.js:2" in repo.edit("src/a.js", "a();\nconst = 1;\n")[1]
        subprocess.run(["rm", "-r", repo.root], check=True)


@pytest.mark.parametrize(("files", "name", "text", "told"), [
    ({".clang-format": "BasedOnStyle: LLVM"}, "a.c", "int b;\nint a( {\n) ];\n", "a.c:3: there is a syntax error on or before this line."),
    ({"biome.json": "{}"}, "a.vue", "<script>\nconst = 1\n</script>\n", "a.vue:2"),
    ({"biome.json": '{"overrides": [{"includes": ["*.js"], "formatter": {"enabled": false}}]}'}, "a.js", "a( )", ""),
    ({".oxfmtrc.json": "{}"}, "package-lock.json", "{ }", ""),
    ({"pyproject.toml": "[tool.black]\nextend-exclude = '(?i)gen'"}, "GEN.py", "a( )", ""),
    ({".prettierrc": '{"plugins": ["absent"]}'}, "a.js", "a( )", "Cannot find package 'absent'"),
])  # fmt: skip
def test_claude_hears_of_errors_and_not_of_files_that_are_declined(files, name, text, told, make_repo):
    after, heard = make_repo(files).edit(name, text)
    assert after == text and told in heard and bool(heard) == bool(told) and "  at " not in heard


def test_crlf_survives_one_stray_line_and_an_override_for_other_files(make_repo):
    repo = make_repo({".prettierrc": '{"overrides": [{"files": "*.md", "options": {"endOfLine": "lf"}}]}'})
    for name, text, expected in ("a.js", "a( )\r\nb()\r\nc()\n", "a();\r\nb();\r\nc();\r\n"), ("a.md", "a\r\n", "a\n"):
        repo.write(name, text)
        repo.sh(f"git add {name}")
        assert repo.edit(name, text)[0] == expected


def test_the_worker_sees_every_change_and_ends_with_its_project(make_repo):
    repo = make_repo({".prettierrc": "{}"})
    code = "a( 'b' )"
    assert repo.edit("src/a.js", code)[0] == 'a("b");\n'
    (first,) = repo.workers()
    assert (repo.root.parent / "state/residents").stat().st_mode & 0o777 == 0o700

    repo.write(".prettierrc", '{"singleQuote": true}')
    repo.write(".editorconfig", "[*]\nend_of_line = crlf\n")
    assert repo.edit("src/a.js", code)[0] == "a('b');\r\n"
    repo.write(".prettierignore", "a.js")
    assert repo.edit("src/a.js", code)[0] == code
    assert repo.workers() == [first]

    repo.sh("rm .prettierrc .editorconfig .prettierignore")
    repo.write("prettier.config.mjs", "export { default } from './shared.mjs'")
    for semi, expected in ("false", 'a("b")\n'), ("true", 'a("b");\n'):
        repo.write("shared.mjs", f"export default {{ semi: {semi} }}")
        assert repo.edit("src/a.js", code)[0] == expected

    repo.write("src/.prettierrc", '"../style.cjs"')
    for semi, expected in ("false", 'a("b")\n'), ("true", 'a("b");\n'):
        repo.write("style.cjs", f"module.exports = {{ semi: {semi} }}")
        assert repo.edit("src/a.js", code)[0] == expected

    repo.write("src/.prettierrc", '{"plugins": ["../plugin.mjs"], "parser": "word"}')
    for word in "one", "two":
        parser = "{ parse: () => ({}), astFormat: 'word', locStart: () => 0, locEnd: () => 0 }"
        repo.write("plugin.mjs", f"export default {{ parsers: {{ word: {parser} }}, printers: {{ word: {{ print: () => '{word}' }} }} }}")
        assert repo.edit("src/a.js", code)[0] == word

    subprocess.run(["rm", "-r", repo.root], check=True)
    deadline = time.monotonic() + 30
    while repo.workers() and time.monotonic() < deadline:
        time.sleep(0.1)
    assert repo.workers() == []


def test_a_new_prettier_gets_a_new_worker_and_without_one_it_is_called_directly(make_repo):
    repo = make_repo({".prettierrc": "{}"})
    repo.sh(f"rm node_modules; mkdir -p node_modules/.bin; cp -r '{MODULES}/prettier' node_modules")
    repo.sh("ln -s ../prettier/bin/prettier.cjs node_modules/.bin/prettier")
    repo.edit("src/a.js", "a( )")
    before = repo.workers()
    repo.sh("echo >> node_modules/prettier/package.json")
    assert repo.edit("src/a.js", "a( )")[0] == "a();\n"
    assert before and repo.workers() and repo.workers() != before

    repo.env["HOOKGATE_STATE_DIR"] = str(repo.root / ".prettierrc/unusable")
    assert repo.edit("src/a.js", "b( )")[0] == "b();\n"
