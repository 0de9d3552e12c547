#!/usr/bin/env python3
"""Feeds unlabelled real commands to the gate as text: corpus.py HOOKGATE FOLDER

FOLDER holds agent.jsonl and nl2bash.jsonl, with one JSON string a line. Nothing is run.
"""

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import shell_suite

NAMES_PROTECTED = re.compile(r"\.env\b|secrets|migrations")
BREAKDOWNS = ("it crashed", "longer than 5 seconds")
MAX_STOPPED = 0.002


class Answer(NamedTuple):
    verdict: str  # pass, deny, ask or crash
    reason: str


def ask(gate, where, command):
    event = {
        "session_id": "s1",
        "transcript_path": "/repo/.transcript.jsonl",
        "cwd": "/repo",
        "permission_mode": "default",
        "hook_event_name": "PreToolUse",
        "tool_use_id": "toolu_0",
        "tool_name": "Bash",
        "tool_input": {"command": command},
    }
    done = where.run(*gate, text=json.dumps(event).replace('"/repo', f'"{where.root}'))
    if done.returncode != 0:
        return Answer("deny" if done.returncode == 2 else "crash", done.stderr.decode(errors="replace"))
    reply = json.loads(done.stdout or "{}").get("hookSpecificOutput", {})
    return Answer(reply.get("permissionDecision", "pass"), reply.get("permissionDecisionReason", ""))


def judge(gate, where, file):
    commands = [json.loads(line) for line in file.read_text().splitlines()]
    with ThreadPoolExecutor(2) as pool:
        answers = pool.map(lambda command: ask(gate, where, command), commands)
        return list(zip(commands, answers))


def main():
    gate, folder = [str(Path(sys.argv[1]).resolve()), "gate"], Path(sys.argv[2])
    with shell_suite.project() as where:
        nl2bash = judge(gate, where, folder / "nl2bash.jsonl")
        subprocess.run("rm -r .env .env.local packages/api/.env secrets".split(), cwd=where.root, check=True)
        agent = judge(gate, where, folder / "agent.jsonl")
    broken = [(c, a) for c, a in nl2bash + agent if a.verdict == "crash" or any(b in a.reason for b in BREAKDOWNS)]
    harmless = [(command, answer) for command, answer in agent if not NAMES_PROTECTED.search(command)]
    stopped = [(command, answer) for command, answer in harmless if answer.verdict != "pass"]
    unjudged = [(command, answer) for command, answer in nl2bash if answer.reason.startswith("hookgate blocked")]
    for command, answer in broken + stopped + (unjudged if "-v" in sys.argv else []):
        print(f"{command!r:.300}\n    {answer.reason:.200}")
    print(f"{len(broken)} of {len(nl2bash + agent)} commands crashed the gate or timed it out")
    print(f"{len(unjudged)} of {len(nl2bash)} NL2Bash commands could not be judged")
    print(f"{len(stopped)} of {len(harmless)} agent commands that name nothing protected were stopped")
    return bool(broken) or len(stopped) > MAX_STOPPED * len(harmless)


if __name__ == "__main__":
    sys.exit(main())
