"""Each real formatter on a clean, an untidy, an ignored, a broken and a CRLF file, against its own check mode."""

import json
import os
import random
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


# For each formatter: the first lines of a file, an untidy block, and the untidy lines that an edit may put in it.
SCRIPT = (
    "",
    "function f#( a ){\n~call( 'x' )\n~@\n~return  a\n}\n",
    ["b( 1,2 )", "if(a){b()}", f"b( {'argument,' * 14}1 )"],
)
PYTHON = ("", "def f#( a ):\n~call( 'x' )\n~@\n~return  a\n", ["b( 1,2 )", "if a: b='c'", f"b( {'argument,' * 14}1 )"])
BLOCKS = {
    "prettier": ("  ", *SCRIPT),
    "biome": ("\t", *SCRIPT),
    "ruff": ("    ", *PYTHON),
    "gofmt": ("\t", "package  a\n", "func f#( a int ){\n~call( 1 )\n~@\n~last( a )\n}\n", ["b:=c( 1,2 )", "if a>1 {b();c()}"]),
    "rustfmt": ("  ", "", "fn f#( a:u8 ){\n~call( 1 );\n~@\n~last( a );\n}\n", ["let b=c( 1,2 );", "if a>1 {b();c()}"]),
    "clang-format": ("  ", "", "int f#( int a ){\n~call( 1 );\n~@\n~return  a;\n}\n", ["b( 1,2 );", "if(a){b();c();}"]),
    "shfmt": ("  ", "", "f#(){\n~call  1\n~@\n~last  2\n}\n", ["a|b", "a&&b  >  c"]),
    "stylua": ("    ", "", "function f#( a )\n~call( 'x' )\n~@\n~return  a\nend\n", ["b( 1,2 )", "if a then b() end"]),
}  # fmt: skip


@pytest.mark.parametrize("name", BLOCKS)
def test_an_edit_to_an_untidy_file_is_formatted_and_every_other_line_keeps_its_bytes(name: str, make_repo) -> None:
    files, _, extension, _, _ = FORMATTERS[name]
    indent, start, block, additions = BLOCKS[name]
    repo, file, chance = make_repo(files), f"src/a.{extension}", random.Random(name)
    for _ in range(5):
        blocks = [block.replace("#", str(n)).replace("~", indent) + "\n" * chance.randrange(4) for n in range(5)]
        parts, at = (start + "".join(blocks)).split(indent + "@\n"), chance.randrange(1, 6)
        before, after, line = "".join(parts[:at]), "".join(parts[at:]), indent + chance.choice(additions) + "\n"
        result, _ = repo.edit(file, before + line + after, before + after)
        assert result.startswith(before) and result.endswith(after) and line not in result
        assert repo.edit(file, result)[0] == repo.edit(file, before + line + after)[0]


def test_an_import_waits_for_its_use_until_stop(make_repo) -> None:
    repo, start = (
        make_repo({".prettierrc": '{"plugins": ["prettier-plugin-organize-imports"]}', ".gitignore": "node_modules"}),
        "run();\n",
    )
    repo.write("src/a.ts", start)
    repo.send("UserPromptSubmit", {"prompt": "Go"})
    imported = 'import { spare, used } from "./b";\n' + start
    assert repo.edit("src/a.ts", imported, start) == (imported, "")
    assert repo.edit("src/a.ts", imported + "used( )\n", imported)[0] == imported + "used();\n"
    kept = repo.send("Stop")["systemMessage"].split("The earlier text is in ")[1]
    assert repo.read("src/a.ts") == 'import { used } from "./b";\nrun();\nused();\n'
    assert Path(kept).read_text() == imported + "used();\n"


def test_a_linter_that_is_given_as_a_formatter_replaces_nothing(make_repo) -> None:
    for command in ["ruff", "check", "-"], ["black", "-q", "--diff", "-"]:
        policy = f"version = 1\n[formatters.x]\nmatch = '*.py'\ncommand = {command}"
        repo = make_repo({".claude/hookgate.toml": policy})
        after, told = repo.edit("src/a.py", "total  = 1\n")
        assert after == "total  = 1\n" and "its output is not the same program." in told
        subprocess.run(["rm", "-r", repo.root], check=True)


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
    ({"pyproject.toml": "[tool.black]\ninclude = '^/src/.*py$'"}, "a.py", "a( )", ""),
    ({"pyproject.toml": "[tool.black]\ninclude = '^/src/.*py$'"}, "src/a.py", "a(", "black could not format"),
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
    for word in "a[b]", "a{b}":
        parser = "{ parse: () => ({}), astFormat: 'word', locStart: () => 0, locEnd: () => 0 }"
        repo.write(
            "plugin.mjs",
            f"export default {{ parsers: {{ word: {parser} }}, printers: {{ word: {{ print: () => '{word}' }} }} }}",
        )
        assert repo.edit("src/a.js", code)[0] == word

    subprocess.run(["rm", "-r", repo.root], check=True)
    deadline = time.monotonic() + 30
    while repo.workers() and time.monotonic() < deadline:
        time.sleep(0.1)
    assert repo.workers() == []


# A link to itself fails the look at its folder, as a folder that is closed to listing does for all but root.
@pytest.mark.parametrize("first", ["true", "ln -s .prettierrc.bak src/.prettierrc.bak"])
def test_the_worker_agrees_with_prettier_after_each_change_of_config(first, make_repo):
    repo = make_repo({".prettierrc": "{}", "src/a.js": ""})
    code = "if (a) { b( 'c' ) }"
    changes = [
        first,
        "printf '[*]\\nindent_size = 3' > .editorconfig",
        "printf '[*]\\nindent_size = 4' > .editorconfig",
        "printf '[*]\\nindent_size = 5' > src/.editorconfig",
        "rm src/.editorconfig",
        """echo '{"prettier": {"semi": false}}' > src/package.json""",
        "echo '{}' > src/package.json",
        "echo 'singleQuote = true' > src/.prettierrc.toml",
        "echo 'tabWidth = 6' > style.toml; ln -sf ../style.toml src/.prettierrc.toml",
        "echo 'tabWidth = 7' > style.toml",
        "mv src/.prettierrc.toml src/unused.toml",
        """echo '{"semi": false}' > .prettierrc""",
    ]
    results = []
    for change in changes:
        assert repo.sh(change) == 0
        results.append(repo.edit("src/a.js", code)[0])
        assert repo.sh("prettier --check src/a.js") == 0, change
    assert all(earlier != later for earlier, later in zip(results, results[1:], strict=False))
    assert len(repo.workers()) == 1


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
