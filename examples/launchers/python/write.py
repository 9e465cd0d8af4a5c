"""Has Codex work in a linked worktree, then checks that the shared git metadata is as it was.

Exit codes: 0 done, 1 Codex failed or gave no report, 4 the metadata changed.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

KEPT_VARIABLES = ("PATH", "HOME", "LANG")
WATCHED_FILES = ("HEAD", "config", "hooks/*", "info/*", "objects/info/alternates")
TAMPERED = 4


def git(directory: Path, *arguments: str) -> str:
    return subprocess.check_output(["git", "-C", directory, *arguments], text=True).strip()


def metadata(common: Path, admin: Path, own_ref: str) -> dict[str, bytes]:
    """The watched files and all refs but the writer's own, by name."""
    files = [path for pattern in WATCHED_FILES for path in common.glob(pattern)]
    files += [admin / "commondir", admin / "gitdir"]
    state = {str(path): path.read_bytes() for path in files if path.is_file()}
    for line in git(common, "for-each-ref", "--format=%(refname) %(objectname)").splitlines():
        ref, commit = line.split()
        if ref != own_ref:
            state[ref] = commit.encode()
    return state


def run_codex(worktree: Path, writable: list[Path], prompt: str) -> str | None:
    """Codex's last message, if it ended well."""
    command = ["codex", "exec", "--json", "--ignore-user-config", "--ignore-rules"]
    command += ["--sandbox", "workspace-write", "--config", 'approval_policy="never"']
    command += [f"--add-dir={directory}" for directory in writable]
    environment = {name: os.environ[name] for name in KEPT_VARIABLES if name in os.environ}
    codex = subprocess.run(
        [*command, "-"], cwd=worktree, env=environment, input=prompt, stdout=subprocess.PIPE, text=True, check=False
    )
    items = [json.loads(line).get("item", {}) for line in codex.stdout.splitlines()]
    messages: list[str] = [item["text"] for item in items if item.get("type") == "agent_message"]
    return messages[-1] if messages and codex.returncode == 0 else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worktree", type=Path)
    parser.add_argument("prompt_file", type=Path)
    arguments = parser.parse_args()
    worktree: Path = arguments.worktree
    common = Path(git(worktree, "rev-parse", "--path-format=absolute", "--git-common-dir"))
    admin = Path(git(worktree, "rev-parse", "--absolute-git-dir"))
    own_ref = git(worktree, "symbolic-ref", "HEAD")

    before = metadata(common, admin, own_ref)
    writable = [admin, common / "objects", common / "refs", common / "logs"]
    report = run_codex(worktree, writable, arguments.prompt_file.read_text(encoding="utf-8"))
    after = metadata(common, admin, own_ref)

    changed = sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))
    for name in changed:
        print(f"tampered with {name}", file=sys.stderr)
    if changed:
        return TAMPERED
    if report is None or not report.startswith("REPORT:"):
        print("Codex failed, or gave no report", file=sys.stderr)
        return 1
    print(report)
    return 0


if __name__ == "__main__":
    sys.exit(main())
