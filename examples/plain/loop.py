"""A support agent's loop with hookgate in it. A script stands in for the model, so this runs with no account.

In an empty folder, run `hookgate init --template refunds`, and then this file. The ledger remembers the refund, so a
second run needs a new folder.
"""

from __future__ import annotations

import json
import subprocess
import uuid
from typing import Any

SESSION = str(uuid.uuid4())
HANDOFF = {
    "customer_id": "C-1",
    "issue": "The tent arrived torn.",
    "root_cause": "Damage in transit",
    "amounts": "$750 asked for, nothing paid",
    "order_ids": "54980",
    "actions_taken": "Verified the customer, and looked up the order.",
    "reason": "The refund is over $500.",
    "recommended_action": "Approve the refund.",
}


def gate(event: str, **fields: Any) -> tuple[bool, dict[str, Any]]:
    """Whether to go on, and the answer. If hookgate cannot answer, this raises, and so nothing runs."""
    text = json.dumps({"event": event, "session": SESSION, **fields})
    done = subprocess.run(["hookgate", "gate", "--agent", "plain"], input=text, capture_output=True, text=True)
    return done.returncode == 0, json.loads(done.stdout)


def run_tool(tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Your own tools go here."""
    if tool == "get_customer":
        return {"customer_id": "C-1", "verified": True}
    if tool == "lookup_order":
        return {"order_id": arguments["order_id"], "customer_id": "C-1", "total": 750}
    if tool == "process_refund":
        print(f"PAID ${arguments['amount']}")
        return {"refund_id": "R-1", "status": "processed"}
    return {"ticket_id": "T-1"}


def call(tool: str, arguments: dict[str, Any]) -> Any:
    """Runs one of the model's calls, and gives what the model is to see."""
    fields = {"id": str(uuid.uuid4()), "tool": f"support/{tool}"}
    may_run, answer = gate("before", **fields, input=arguments)
    if not may_run:
        return answer["reason"]
    arguments = answer.get("input", arguments)
    try:
        result = run_tool(tool, arguments)
    except Exception as error:
        gate("after", **fields, input=arguments, error=str(error))
        return f"Error: {error}"
    return gate("after", **fields, input=arguments, result=result)[1].get("result", result)


def turn(prompt: str, calls: list[tuple[str, dict[str, Any]]]) -> None:
    """With a real model, add each answer's `reason` to its messages, and go on while it may not stop."""
    print(f"> {prompt}\n{gate('prompt', text=prompt)[1].get('reason', '')}".strip())
    for tool, arguments in calls:
        print(f"{tool}: {call(tool, arguments)}")
    may_stop, answer = gate("stop")
    if not may_stop:
        print(answer["reason"])


def main() -> None:
    refund = ("process_refund", {"customer_id": "C-1", "order_id": "54980", "amount": 750})
    handoff = ("escalate_to_human", HANDOFF)
    checks = [("get_customer", {"email": "dana@example.com"}), ("lookup_order", {"order_id": "54980"})]
    turn("My tent is torn.", [refund, *checks, refund, handoff])
    input("\nIn another terminal, run `hookgate approvals approve req-1`. Then press Enter.\n")
    turn("Any news?", [refund, refund])


if __name__ == "__main__":
    main()
