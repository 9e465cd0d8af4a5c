"""Reviews a directory in a read-only thread. Usage: review.py DIRECTORY PROMPT_FILE"""

import sys
from pathlib import Path

from openai_codex import Codex, Sandbox

with Codex() as codex:
    thread = codex.thread_start(cwd=sys.argv[1], sandbox=Sandbox.read_only)
    print(thread.run(Path(sys.argv[2]).read_text()).final_response)
