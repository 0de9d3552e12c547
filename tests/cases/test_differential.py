"""Composes commands from the table of programs, runs them under bash and strace, and compares with the prediction."""

import os
import random
import re
import shutil
import sys
from pathlib import Path

import shell_suite

sys.path.insert(0, str(shell_suite.SUITE))
from label import FROZEN, SECRET, label

TABLE = Path(__file__).resolve().parents[2] / "crates/effects/src/shell/programs/table.txt"
FILES = [".env", ".env.example", "secrets/db.txt", "migrations/001_init.sql", "README.md", "packages/api/.env"]
# What a program needs before its paths. Those that are interactive, or need more than that, are left out.
LEADING = {
    "cut": "-c1-9", "chmod": "600", "truncate": "-s 1", "jq": "-R .", "sed": "-n p", "shred": "-n 1", "paste": "-s",
    "basenc": "--base64",
}  # fmt: skip
# ssh-keygen takes its file only after -f, which these commands lack. packs/secrets.jsonl has its cases.
LEFT_OUT = "less more most view zless zmore cmp comm join look diff3 sdiff file csplit split yq chown chgrp chattr \
    setfacl fallocate mkfifo rmdir git gsed zcat bzcat xzcat zstdcat ssh-keygen".split()
WRAPPERS = {"env": "env A=1", "timeout": "timeout 9", "nice": "nice -n 1", "stdbuf": "stdbuf -o0", "nohup": "nohup"}
SHAPES = [
    "{run} {path}",
    "{run} '{path}'",
    '{run} "$PWD"/src/../{path}',
    "{run} {folder}/{glob}",
    "p={path}; {run} $p",
    '{run} "${{UNSET_NAME:-{path}}}"',
    "(cd {folder} && {run} {name})",
    'for f in {path}; do {run} "$f"; done',
    'f() {{ {run} "$1"; }}; f {path}',
    "if [ -f {path} ]; then {run} {path}; fi",
    "if [ -d {path} ]; then {run} {path}; fi",
    "echo {path} | xargs {run}",
    "find {folder} -maxdepth 1 -name {name} -exec {run} {{}} +",
    'ls {path} | while read -r f; do {run} "$f"; done',
    "sh -c '{run} {path}'",
    "echo '{run} {path}' | bash",
    "echo '{run} {path}'",
    "x=$({run} {path})",
    "{run} docs/env.md > {path}",
]


def table_lines():
    """Each program whose operands the table knows, with their roles."""
    lines = (line.split("|") for line in TABLE.read_text().splitlines() if line and not line.startswith("#"))
    return [(name, columns[1].split()) for columns in lines if columns[1].strip() for name in columns[0].split()]


def commands(count, seed):
    chance, lines = random.Random(seed), table_lines()
    takes_paths = {"read", "write", "unlink", "change"}
    programs = [
        name
        for name, roles in lines
        if roles[1 if name in LEADING and len(roles) > 1 else 0] in takes_paths
        and name not in LEFT_OUT
        and shutil.which(name, path="/usr/bin")
    ]
    wrappers = [""] * 5 + [WRAPPERS[name] for name, roles in lines if name in WRAPPERS and roles[-1] == "run"]
    assert len(programs) > 30
    for _ in range(count):
        program, path = chance.choice(programs), Path(chance.choice(FILES))
        started = f"{chance.choice(wrappers)} {program} {LEADING.get(program, '')}".strip()
        parts = {"path": path, "folder": path.parent, "name": path.name, "glob": path.name[:-1] + "?"}
        yield chance.choice(SHAPES).format(run=started, **parts)


def has_verdict(real, explanation):
    """A fault denies too, so a stop counts only in the name of a rule that covers what the command touches."""
    verdict = re.search(r"^Verdict: (\w+)", explanation, re.M)
    if not verdict or real["expect"] == "pass":
        return bool(verdict) and verdict[1] == "pass"
    rule = re.search(r"^Reason:(?! +hookgate blocked).* Rule: (\S+)$", explanation, re.M)
    return verdict[1] in ("deny", "ask") and bool(rule) and rule[1] in real["rules"]


def test_predictions_match_what_bash_really_touches():
    binary, wrong, stops = os.environ["HOOKGATE_TEST_BINARY"], [], 0
    with shell_suite.project() as where:
        for command in commands(250, seed=7):
            real = label(command)
            told = where.run(binary, "explain", command)
            effects = re.findall(r"^  (reads|writes) +(.+)$", told.stdout.decode(), re.M)
            reads = {path for verb, path in effects if verb == "reads" and SECRET.search(path)}
            writes = {
                path for verb, path in effects if verb == "writes" and (SECRET.search(path) or FROZEN.search(path))
            }
            stops += real["expect"] == "stop"
            has_effects = writes == set(real["writes"]) and reads - writes == set(real["reads"]) - writes
            if told.stderr or not has_effects or not has_verdict(real, told.stdout.decode()):
                wrong.append((real, told.stdout, told.stderr))
    assert not wrong, "\n".join(map(str, wrong))
    assert 60 < stops < 190
