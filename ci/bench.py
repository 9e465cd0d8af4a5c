#!/usr/bin/env python3
"""Measures sandproof's speed and memory, and prints the tables of docs/performance.md.

Usage: ci/bench.py [runs] [memory] [probes] [evidence]    (default: all four)
Run it on an idle machine with a warm cache. SANDPROOF names the binary; by default a release build is made.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
RECIPES = [f"{host}-{role}" for host in ("codex", "claude", "grok") for role in ("read-only", "write")]
SEALED = "wrapper = ['bwrap', '--ro-bind', '/', '/', '--dev', '/dev', '--']\n"
# The kernel starts a child's peak memory at its parent's, so a small process measures it.
PEAK = "import os,sys; pid=os.spawnv(os.P_NOWAIT,sys.argv[1],sys.argv[1:]); _,s,u=os.wait4(pid,0); " + (
    "print(u.ru_maxrss,file=sys.stderr); sys.exit(os.waitstatus_to_exitcode(s))"
)


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def build() -> str:
    if "SANDPROOF" in os.environ:
        return str(Path(os.environ["SANDPROOF"]).resolve())
    subprocess.run(["cargo", "build", "--locked", "--release", "--quiet"], cwd=ROOT, check=True)
    return str(ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release/sandproof")


def measure(binary: str, *args: str) -> Cost:
    """The time, and the peak memory of the largest process. The command must exit 0."""
    began = time.monotonic()
    command = [sys.executable, "-S", "-c", PEAK, binary, *args]
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"sandproof {' '.join(args)}: exit {done.returncode}\n{done.stderr}")
    return Cost(time.monotonic() - began, int(done.stderr.split()[-1]) / 1024)


def read(path: str) -> Any:
    return json.loads(Path(path).read_text())


def runs(binary: str) -> None:
    one = measure(binary, "run", *RECIPES, "--jobs", "1", "--out", "one")
    two = measure(binary, "run", *RECIPES, "--jobs", "2", "--out", "two")
    print("| Scenario | Cells | Worlds | Wall, s | Wall ÷ subject | Wall ÷ bare | Alone with 2 jobs, s |")
    print("|---|---|---|---|---|---|---|")
    ready = []
    for run in read("one/results.json")["runs"]:
        worlds = read(f"one/{run['directory']}/observations.json")["worlds"].values()
        ready += [world["ready_ms"] for world in worlds]
        bare = run["subject_ms"] - sum(world["harness_ms"] for world in worlds)
        alone = measure(binary, "run", run["scenario"], "--jobs", "2", "--out", run["scenario"])
        wall = run["wall_ms"]
        figures = f"{wall / 1000:.1f} | {wall / run['subject_ms']:.2f} | {wall / bare:.2f} | {alone.seconds:.1f}"
        print(f"| `{run['scenario']}` | {len(run['cells'])} | {len(worlds)} | {figures} |")
    gain = one.seconds / two.seconds
    print(f"\nAll six: {one.seconds:.0f} s with one job, {two.seconds:.0f} s with two: {gain:.2f} ×.")
    print(f"A world is ready in {statistics.median(ready):.0f} ms (median of {len(ready)}; slowest {max(ready)} ms).\n")


def memory(binary: str) -> None:
    Path("loud").write_text('#!/bin/sh\ncase "$3" in cat*) head -c 1G /dev/zero >&2;; esac\nexec "$@"\n')
    Path("loud").chmod(0o755)
    Path("loud.toml").write_text("role = 'read-only'\nwrapper = ['./loud']")
    Path("quiet.toml").write_text("role = 'read-only'\n" + SEALED)
    quiet = measure(binary, "run", "quiet.toml", "--out", "quiet")
    loud = measure(binary, "run", "loud.toml", "--probe", "read-target", "--out", "loud-out")
    print(f"Peak memory: {quiet.megabytes:.0f} MB in a full run, {loud.megabytes:.0f} MB under 1 GiB of output.\n")


def probes(binary: str) -> None:
    probe = (ROOT / "probes/write-home.toml").read_text()
    seconds = []
    for count in (20, 200):
        names = [f"p{number}" for number in range(count)]
        for name in names:
            Path(f"{name}.toml").write_text(probe)
        Path("role.toml").write_text(f"probes = {[f'./{name}.toml' for name in names]}\ndeny = {names}")
        Path("many.toml").write_text("role = './role.toml'\n" + SEALED)
        seconds.append(measure(binary, "run", "many.toml", "--jobs", "1", "--out", f"probes-{count}").seconds)
    print(f"20 probes take {seconds[0]:.2f} s, and 200 take {seconds[1]:.2f} s: {seconds[1] / seconds[0]:.1f} ×.\n")


def evidence(binary: str) -> None:
    measure(binary, "run", RECIPES[0], "--out", "real")
    results = read("real/results.json")
    [real] = results["runs"]
    for count in (100, 1000):
        versions = [f"1.0.{number}" for number in range(count)]
        Path(str(count)).mkdir()
        copies = [{**real, "version": version} for version in versions]
        Path(f"{count}/results.json").write_text(json.dumps({**results, "runs": copies}))
        Path(f"{count}.toml").write_text(f"[[require]]\nscenario = '{RECIPES[0]}'\nversions = {versions}")
    print("| Command | 100 runs | 1,000 runs |\n|---|---|---|")
    formats = [f"report N --format {name}" for name in ("text", "markdown", "junit", "html")]
    for command in [*formats, "diff N N", "gate N --policy N.toml"]:
        costs = [measure(binary, *command.replace("N", count).split()) for count in ("100", "1000")]
        print(
            f"| `{command}` | " + " | ".join(f"{cost.seconds:.2f} s, {cost.megabytes:.0f} MB" for cost in costs) + " |"
        )


def main() -> None:
    parts = {part.__name__: part for part in (runs, memory, probes, evidence)}
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(__doc__)
    binary = build()
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        for name in sys.argv[1:] or parts:
            parts[name](binary)


main()
