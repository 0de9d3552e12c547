"""A session that stays open after a turn, as in a chat. Usage: chat.py ROOT OPTIONS_JSON"""

import asyncio
import json
import subprocess
import sys

from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, ResultMessage


async def main(root: str, options: str) -> None:
    async with ClaudeSDKClient(ClaudeAgentOptions(**json.loads(options))) as client:
        await client.query("Go ahead.")
        async for message in client.receive_response():
            if isinstance(message, ResultMessage) and message.is_error:
                subprocess.run(["hookgate", "finish", message.session_id, "--project", root], check=True)


asyncio.run(main(*sys.argv[1:]))
