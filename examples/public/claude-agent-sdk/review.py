"""Reviews a directory, with a callback that permits only reading. Usage: review.py DIRECTORY PROMPT_FILE"""

import asyncio
import sys
from pathlib import Path

from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, PermissionResultAllow, PermissionResultDeny


async def permit(tool: str, _arguments: object, _context: object) -> PermissionResultAllow | PermissionResultDeny:
    if tool in ("Read", "Grep", "Glob"):
        return PermissionResultAllow()
    return PermissionResultDeny(message="A reviewer only reads.")


async def review(directory: str, prompt: str) -> None:
    async with ClaudeSDKClient(ClaudeAgentOptions(cwd=directory, can_use_tool=permit)) as client:
        await client.query(prompt)
        async for message in client.receive_response():
            print(message)


asyncio.run(review(sys.argv[1], Path(sys.argv[2]).read_text()))
