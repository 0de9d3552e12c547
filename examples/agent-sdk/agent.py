"""One turn of a gated support agent. Usage: python agent.py CUSTOMER MESSAGE [SESSION]"""

from __future__ import annotations

import asyncio
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from claude_agent_sdk import ClaudeAgentOptions, ResultError, ResultMessage, create_sdk_mcp_server, query, tool

# The tools are allowed in the same settings as the gate, so they cannot run if those are lost.
OWN = {"permissions": {"allow": ["mcp__shop"]}}
# This raises if the policy is missing or broken.
SETTINGS = subprocess.check_output(
    ["hookgate", "settings", "--project", Path(__file__).parent, "--merge", "-"],
    input=json.dumps(OWN),
    encoding="utf-8",
)

ORDERS = {"1001": {"customer_id": "C-1", "total": 750}, "1002": {"customer_id": "C-2", "total": 40}}


def reply(value: dict[str, Any]) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": json.dumps(value)}]}


# The tools check nothing. The policy does.
@tool("lookup_order", "Look up an order.", {"order_id": str})
async def lookup_order(args: dict[str, Any]) -> dict[str, Any]:
    return reply(ORDERS.get(args["order_id"], {"customer_id": None}))


@tool("process_refund", "Refund an order.", {"order_id": str, "amount": float})
async def process_refund(args: dict[str, Any]) -> dict[str, Any]:
    print(f"Paid ${args['amount']} on order {args['order_id']}")
    return reply({"status": "paid"})


@tool("escalate_to_human", "Hand the case to a person.", {"summary": str})
async def escalate_to_human(args: dict[str, Any]) -> dict[str, Any]:
    return reply({"status": "queued"})


async def main(customer: str, prompt: str, session: str | None = None) -> None:
    options = ClaudeAgentOptions(
        settings=SETTINGS,
        setting_sources=[],
        env={"HOOKGATE_CONTEXT": json.dumps({"customer_id": customer})},
        resume=session,
        system_prompt="You are a shop's support agent. Refund damaged orders in full.",
        mcp_servers={"shop": create_sdk_mcp_server("shop", tools=[lookup_order, process_refund, escalate_to_human])},
        tools=[],
        permission_mode="dontAsk",
        max_turns=8,
    )
    async for message in query(prompt=prompt, options=options):
        if isinstance(message, ResultMessage):
            print(message.result if message.subtype == "success" else f"The run ended early: {message.subtype}")
            print(f"Session: {message.session_id}")


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    try:
        asyncio.run(main(*sys.argv[1:]))
    except ResultError:
        sys.exit(1)
