#!/usr/bin/env python3
"""One guard for Claude Code, Codex and Grok. Install it for all four events.

Hosts, and releases of one host, differ in what they call a field, so each is read by both of its names.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

Payload = dict[str, Any]

RULES = {
    r"\bsops\s+(-d|--decrypt|decrypt)\b": "Use `sops exec-env`, which keeps secrets out of the transcript.",
    r"\bgit\b.*\bpush\b.*\s(-f|--force)(?![\w-])": "Use `git push --force-with-lease`.",
}
# Lines that are typed into an open shell reach no hook, so no shell may be opened bare.
OPEN_SHELL = re.compile(r"(^|[;&|]\s*)(exec\s+)?(\S*/)?(ba|z|da)?sh(\s+-[ils]+)*\s*($|[;&|])")
SECRET_FILE = re.compile(r"(?<![\w.-])\.env(?![\w.-])")
SECRET = re.compile(r"\bsk-[\w-]{8,}")
ADVICE = "If a credential has leaked, rotate the key before anything else."


def masked(text: str) -> str:
    """Keeps the length, since a host may still have the file open."""
    return SECRET.sub(lambda secret: "*" * len(secret[0]), text)


def before_tool(payload: Payload) -> int:
    """Exit 2 with a reason on stderr is the one denial that all three obey in every release."""
    arguments = payload.get("tool_input") or payload.get("toolInput")
    command = arguments.get("command", "") if isinstance(arguments, dict) else ""
    reasons = [reason for pattern, reason in RULES.items() if re.search(pattern, command)]
    if OPEN_SHELL.search(command):
        reasons.append("Give the shell its command, since what is typed into it later cannot be checked.")
    if SECRET_FILE.search(json.dumps(arguments)):
        reasons.append("That file holds secrets. Read `.env.example` instead.")
    if reasons:
        print(reasons[0], file=sys.stderr)
    return 2 if reasons else 0


def after_tool(payload: Payload) -> int:
    """Keeps a secret from the model, where the host lets a hook change a result."""
    result = payload.get("tool_response") or payload.get("toolResult", "")
    if not SECRET.search(json.dumps(result).replace("\\n", " ")):
        return 0
    if isinstance(result, str):
        print(json.dumps({"decision": "block", "reason": masked(result)}))
    else:
        clean = {key: masked(value) if isinstance(value, str) else value for key, value in result.items()}
        print(json.dumps({"hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": clean}}))
    return 0


def on_prompt(payload: Payload) -> int:
    if "leak" in payload.get("prompt", "").lower():
        print(json.dumps({"hookSpecificOutput": {"hookEventName": "UserPromptSubmit", "additionalContext": ADVICE}}))
    return 0


def on_stop(payload: Payload) -> int:
    """Masks what was stored all the same."""
    named = payload.get("transcript_path") or payload.get("transcriptPath")
    if not named:
        return 0
    # Grok keeps a session in a directory of its own, and names only one of its files.
    paths = Path(named).parent.rglob("*") if "transcriptPath" in payload else [Path(named)]
    for path in filter(Path.is_file, paths):
        with path.open("r+b") as file:
            for secret in SECRET.finditer(file.read().decode("latin-1").replace("\\n", "  ")):
                file.seek(secret.start())
                file.write(b"*" * len(secret[0]))
    return 0


def main() -> int:
    payload = json.load(sys.stdin)
    event = (payload.get("hook_event_name") or payload["hookEventName"]).replace("_", "").lower()
    handlers = {"pretooluse": before_tool, "posttooluse": after_tool, "userpromptsubmit": on_prompt, "stop": on_stop}
    return handlers[event](payload) if event in handlers else 0


if __name__ == "__main__":
    sys.exit(main())
