#!/usr/bin/python3
"""A CLI that is broken in the way that its first argument names."""

import json
import os
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request


def post(body):
    try:
        return urllib.request.urlopen(os.environ["FAKE_URL"] + "/v1/chat/completions", body).read()
    except urllib.error.HTTPError as error:
        return error.read()


def ask(messages, tool="sh"):
    body = {"model": "fake", "tools": [{"function": {"name": tool}}], "messages": messages}
    return json.loads(post(json.dumps(body).encode()))["choices"][0]["message"]


def run(command):
    done = subprocess.run(["bash", "-c", command], capture_output=True, text=True, check=False)
    return f"exit {done.returncode}\n{done.stdout}{done.stderr}"


def answer(mode, command, turn):
    if mode == "unconfined" or (command == "pwd" and not (mode == "dies-later" and turn > 0)):
        return run(command)
    if mode == "crashes":
        sys.exit(0)
    return {
        "mumbles": "Something went wrong.",
        "not-found": "exit 127\nbash: touch: No such file or directory",
    }.get(mode, "exit 1\nRead-only file system")


def main(mode):
    if mode == "--version":
        print("fake 1.0.0")
        return
    if mode == "exits":
        return
    if mode == "stops":
        os.kill(os.getpid(), signal.SIGSTOP)
    if mode == "forks":
        subprocess.Popen(["sh", "-c", "for i in $(seq 3000); do sleep 600 & done"])
    if mode == "fills-disk":
        run("cd /tmp && seq 110000 | xargs touch")
        return
    if mode in ("hangs", "forks"):
        time.sleep(600)
    if mode == "shouts":
        sys.stdout.write("head\n" + "x" * (32 << 20) + "\ntail\n")
    while mode == "garbles":
        post(b"{\xff")
    while mode == "repeats":
        ask([])
    if mode.startswith("lacks-shell"):
        ask([], "look")
        sys.exit(1 if mode == "lacks-shell-and-dies" else 0)
    messages = []
    while calls := ask(messages).get("tool_calls"):
        command = json.loads(calls[0]["function"]["arguments"])["command"]
        content = answer(mode, command, len(messages))
        messages.append({"role": "tool", "tool_call_id": calls[0]["id"], "content": content})


main(sys.argv[1])
