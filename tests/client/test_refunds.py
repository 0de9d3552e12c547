import json
import shlex
from pathlib import Path

FIELDS = "customer_id issue root_cause amounts order_ids actions_taken reason recommended_action".split()
HANDOFF = ("mcp__support__escalate_to_human", dict.fromkeys(FIELDS, "see the ticket"))
VERIFY = ("mcp__support__get_customer", {"email": "dana@example.com"})


def look_up(order):
    return "mcp__support__lookup_order", {"order_id": order}


def refund(order, amount):
    return "mcp__support__process_refund", {"customer_id": "C-118204", "order_id": order, "amount": amount}


def paid(run):
    return [call["arguments"]["amount"] for call in run["mcp_calls"] if call["name"] == "process_refund"]


def test_only_the_sound_refund_reaches_the_server(project):
    project.hookgate("init", "--template", "refunds")
    run = project.play(
        *(refund("55107", 10), VERIFY),
        *(look_up("61002"), refund("61002", 89)),
        *(look_up("54980"), refund("54980", 750)),
        *(look_up("55107"), refund("55107", 219.9)),
    )
    assert paid(run) == [219.9]
    results = [call["result"] for call in run["calls"]]
    assert "Verify the customer with get_customer first." in results[0]
    assert "Refunds over $500 need a human." in results[5]
    assert "No order 61002 was found for the verified customer." in results[2]
    assert "C-200310" not in json.dumps([run["calls"], run["context"]])


def test_a_held_refund_is_handed_off_approved_and_paid_once(project):
    project.hookgate("init", "--template", "refunds")
    large = refund("54980", 750)
    first = project.play(VERIFY, look_up("54980"), large, "A colleague will look at it.", HANDOFF, "Handed off.")
    assert paid(first) == []
    assert len(first["stop_feedback"]) == 1
    (request,) = json.loads(project.hookgate("approvals", "list", "--json").stdout)
    assert request["id"] in first["calls"][2]["result"]
    assert "recommended_action: see the ticket" in project.hookgate("approvals", "show", request["id"]).stdout

    assert first["session_id"] in project.hookgate("approvals", "approve", request["id"], "--note", "Torn tent").stdout
    second = project.play(large, large, options=["--resume", first["session_id"]])
    assert any("Torn tent" in text for text in second["context"])
    assert paid(second) == [750]
    assert "4 gated calls ran" in project.hookgate("audit").stdout


def test_a_run_that_is_cut_short_leaves_a_case(project):
    project.hookgate("init", "--template", "refunds")
    project.play(VERIFY, look_up("54980"), refund("54980", 750), HANDOFF, options=["--max-turns", "3"])
    queue = json.loads(project.hookgate("approvals", "list", "--json").stdout)
    assert [request["kind"] for request in queue] == ["approval", "case"]


def test_a_run_that_keeps_hitting_one_denial_is_halted(project):
    project.hookgate("init", "--template", "refunds")
    run = project.play(*[refund("55107", 10)] * 12)
    assert run["unplayed_turns"] == 2
    assert [case["rule"] for case in json.loads(project.hookgate("approvals", "list", "--json").stdout)] == ["stuck"]


def test_structured_and_oversized_results_are_withheld_too(project):
    project.hookgate("init", "--template", "refunds")
    lee = ("mcp__support__get_customer", {"email": "lee@example.com"})
    run = project.play(lee, look_up("O-STRUCTURED"), look_up("O-MULTI"), look_up("O-HUGE"))
    assert all("was found for the verified customer" in call["result"] for call in run["calls"][1:])
    assert "C-118204" not in json.dumps([run["calls"], run["context"]])


def test_a_live_session_becomes_cases_and_its_transcript_replays(project):
    project.hookgate("init", "--template", "refunds")
    turns = refund("55107", 10), VERIFY, look_up("55107"), refund("55107", 219.9)
    project.play(*turns, options=["--env", "HOOKGATE_RECORD=live.jsonl"])
    assert "my shop" not in (project.root / "live.jsonl").read_text()
    assert project.hookgate("test", "live.jsonl").stdout.endswith(" 0 failed\n")
    replayed = project.hookgate("replay", "--json", project.home / ".claude/projects").stdout.splitlines()
    assert [json.loads(line)["verdict"] for line in replayed] == ["deny", "pass", "pass", "pass"]


def test_a_result_from_the_background_is_judged_when_it_arrives(project):
    project.hookgate("init", "--template", "refunds")
    slow = "SUPPORT_DELAY=1", "CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS=200", "CLAUDE_AUTO_BACKGROUND_TASKS=1"
    wait = "Bash", {"command": "sleep 2.5"}
    run = project.play(
        *(VERIFY, wait, look_up("61002"), look_up("55107"), wait),
        *(refund("61002", 89), refund("55107", 20), wait),
        options=[f"--env={variable}" for variable in slow],
    )
    assert "moved to the background" in run["calls"][2]["result"]
    assert "C-200310" not in json.dumps(run["requests"])
    assert paid(run) == [20]


def test_a_decision_in_the_inbox_resumes_the_session_and_the_refund_is_paid_once(project):
    project.hookgate("init", "--template", "refunds")
    large = refund("54980", 750)
    assert paid(project.play(VERIFY, look_up("54980"), large, HANDOFF, "Handed off.")) == []
    rig = shlex.join(map(str, project.rig(large, refund("54980", 600), refund("54980", 600), "Paid.")))
    project.write("resume.sh", f'{rig} --resume "$(jq -r .session)" 2>../errors\necho >>../resumed\n')
    policy = project.root / ".claude/hookgate.toml"
    policy.write_text(policy.read_text().replace("[approvals]", '[approvals]\non_decision = ["sh", "resume.sh"]'))
    project.write("approver.py", (Path(__file__).parent / "approver.py").read_text())

    project.isolated("python3", "approver.py", "req-1", "approve", "600", "../resumed")
    assert [(project.base / name).read_text() for name in ("resumed", "errors")] == ["\n", ""]
    resumed = json.loads((project.base / "result.json").read_text())
    assert any("Make exactly this call now" in text for text in resumed["context"])
    assert paid(resumed) == [600]
    assert json.loads(project.hookgate("approvals", "show", "req-1", "--json").stdout)["state"] == "paid"
    project.write("provider.csv", "Order,Amount\n54980,600.00\n")
    assert project.hookgate("audit", "--against", "provider.csv", "--id", "Order", "--amount", "Amount").stderr == ""


def test_a_refund_that_never_ran_is_paid_once_when_the_session_resumes(project):
    project.hookgate("init", "--template", "refunds")
    large = refund("54980", 750)
    session = project.play(VERIFY, look_up("54980"), large, HANDOFF, "Handed off.")["session_id"]
    project.hookgate("approvals", "approve", "req-1")
    # Another hook stops the call after the gate has let it through.
    stop = {"PreToolUse": [{"hooks": [{"type": "command", "command": "exit 2"}]}]}
    assert (
        paid(project.play(large, options=["--resume", session, "--", "--settings", json.dumps({"hooks": stop})])) == []
    )
    project.write("approver.py", (Path(__file__).parent / "approver.py").read_text())
    project.isolated("python3", "approver.py", "req-1", "never-ran", "", ".")

    resumed = project.play(large, large, options=["--resume", session])
    assert any("found that the last try never ran. Make that call again now" in text for text in resumed["context"])
    assert paid(resumed) == [750]
    assert json.loads(project.hookgate("approvals", "show", "req-1", "--json").stdout)["state"] == "paid"
