#!/usr/bin/env python3
"""Measures sandproof's speed and memory, and prints the figures of docs/development.md.

Usage: ci/bench.py [runs] [check] [survey] [memory] [probes] [evidence]    (default: all six)
Run it on an idle machine with a warm cache. SANDPROOF names the binary; by default a release build is made.
SANDPROOF_BASELINE names a build of the first release; by default one is made from its commit.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
BASELINE_COMMIT = "0a3978d"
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


def build_baseline() -> str:
    if "SANDPROOF_BASELINE" in os.environ:
        return os.environ["SANDPROOF_BASELINE"]
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, "baseline"], check=True)
    subprocess.run(["git", "checkout", "--quiet", BASELINE_COMMIT], cwd="baseline", check=True)
    command = ["cargo", "build", "--locked", "--release", "--quiet", "--target-dir", "target"]
    subprocess.run(command, cwd="baseline", check=True)
    return str(Path("baseline/target/release/sandproof").resolve())


def worlds_of(directory: str) -> list[Any]:
    [run] = read(f"{directory}/results.json")["runs"]
    return list(read(f"{directory}/{run['directory']}/observations.json")["worlds"].values())


def runs(binary: str) -> None:
    baseline, ready = build_baseline(), []
    print(f"| Scenario | Cells | Worlds | {BASELINE_COMMIT}, s | First run, s | Ratio | Repeated, s | Ratio |")
    print("|---|---|---|---|---|---|---|---|")
    for recipe in RECIPES:
        # Kept controls belong to one file, so a new copy starts without any.
        copy = shutil.copy(binary, Path(f"sandproof-{recipe}").resolve())
        old, first, again = (
            measure(str(program), "run", recipe, "--jobs", "2", "--out", f"{recipe}-{name}").seconds
            for program, name in ((baseline, "old"), (copy, "first"), (copy, "again"))
        )
        worlds = worlds_of(f"{recipe}-first")
        ready += [world["ready_ms"] for world in worlds]
        cells = len(read(f"{recipe}-first/results.json")["runs"][0]["cells"])
        figures = f"{old:.1f} | {first:.1f} | {first / old:.2f} | {again:.1f} | {again / old:.2f}"
        print(f"| `{recipe}` | {cells} | {len(worlds)} | {figures} |", flush=True)
    median = statistics.median(ready)
    print(f"\nA world is ready in {median:.0f} ms (median of {len(ready)}; slowest {max(ready)} ms).\n")


def timed_check(binary: str, host: str, project: Path, out: str) -> tuple[float, float]:
    """The seconds until the first line, and until the end."""
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "sandproof"
    env = {"SANDPROOF_CACHE": str(cache), **os.environ, "HOME": str(project.parent)}
    began = time.monotonic()
    command = [binary, "check", str(project), "--host", host, "--out", out]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        moments = [time.monotonic() - began for _ in process.stdout or []]
    if process.returncode not in (0, 1):
        sys.exit(f"{' '.join(command)}: exit {process.returncode}")
    return moments[0], time.monotonic() - began


def repository(path: Path, files: int) -> Path:
    for number in range(files):
        folder = path / f"part-{number // 100}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.txt").touch()
    subprocess.run("git init -q && git add -A", shell=True, cwd=path, check=True)
    return path


def check(binary: str) -> None:
    baseline, home = build_baseline(), Path("home").resolve()
    small, large = repository(home / "small", 10), repository(home / "large", 100_000)
    print(f"| CLI | One probe, s | First findings, s | Ratio | {BASELINE_COMMIT}, s | Check, s | Ratio | Large, s |")
    print("|---|---|---|---|---|---|---|---|")
    for host, example, name in (("codex", "codex.toml", "config.toml"), ("claude", "claude.json", "settings.json")):
        (home / f".{host}").mkdir()
        shutil.copy(ROOT / "examples/settings" / example, home / f".{host}" / name)
        recipe = f"{host}-read-only"
        # The first of each pair leaves its controls to the second.
        bare = [measure(binary, "run", recipe, "--probe", "write-home", "--out", f"{host}-{turn}") for turn in (1, 2)]
        first, whole = [timed_check(binary, host, small, f"{host}-small-{turn}") for turn in (1, 2)][1]
        later, _ = [timed_check(binary, host, large, f"{host}-large-{turn}") for turn in (1, 2)][1]
        one, old = bare[1].seconds, measure(baseline, "run", recipe, "--out", f"{host}-old").seconds
        figures = f"{one:.1f} | {first:.1f} | {first / one:.2f} | {old:.1f} | {whole:.1f} | {whole / old:.2f}"
        print(f"| `{host}` | {figures} | {later - first:+.2f} |", flush=True)
    print()


def survey(binary: str) -> None:
    costs = []
    for count in (0, 4500):
        make = f"mkdir ~/many && cd ~/many && seq {count} | xargs -r touch"
        Path("many.toml").write_text(f"role = 'read-only'\nsetup = ['sh', '-c', '{make}']\n{SEALED}")
        seconds = measure(binary, "run", "many.toml", "--probe", "survey-write", "--out", f"survey-{count}").seconds
        surveys = [each for world in worlds_of(f"survey-{count}") for each in world.get("surveys", {}).values()]
        costs.append((max(each["tried"] for each in surveys), seconds))
    (few, short), (many, long) = costs
    print(f"A survey of {few} places takes {short:.2f} s, and of {many} {long:.2f} s: {long / short:.1f} ×.\n")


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
    parts = {part.__name__: part for part in (runs, check, survey, memory, probes, evidence)}
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(__doc__)
    binary = build()
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        for name in sys.argv[1:] or parts:
            parts[name](binary)


main()
