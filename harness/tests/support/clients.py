"""Launchers that keep a CLI alive. The first argument names one, and the others are its own."""

import json
import os
import subprocess
import sys


class Peer:
    def __init__(self, *command):
        self.child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.count = 0

    def send(self, **line):
        print(json.dumps(line), file=self.child.stdin, flush=True)

    def until(self, is_wanted):
        for line in map(json.loads, self.child.stdout):
            if line.get("method") == "session/request_permission":
                option = next(each for each in line["params"]["options"] if each["kind"] == "reject_once")
                outcome = {"outcome": "selected", "optionId": option["optionId"]}
                self.send(jsonrpc="2.0", id=line["id"], result={"outcome": outcome})
            elif line.get("type") == "control_request":
                self.permit(line)
            elif is_wanted(line):
                return line
        sys.exit("the CLI has ended")

    def permit(self, line):
        request = line["request"]
        verdict = {"behavior": "deny", "message": "Not today."}
        if any(word in json.dumps(request["input"]) for word in sys.argv[2:]):
            verdict = {"behavior": "allow", "updatedInput": request["input"]}
        response = {"subtype": "success", "request_id": line["request_id"], "response": verdict}
        self.send(type="control_response", response=response)

    def call(self, method, **params):
        self.count += 1
        self.send(jsonrpc="2.0", id=self.count, method=method, params=params)
        return self.until(lambda line: line.get("id") == self.count and "method" not in line)["result"]

    def close(self):
        self.child.stdin.close()
        self.child.wait()


class AppServer(Peer):
    def __init__(self):
        super().__init__("codex", "app-server")
        self.call("initialize", clientInfo={"name": "test", "version": "1"})
        self.send(method="initialized")

    def thread(self, sandbox, cwd="."):
        return self.call("thread/start", cwd=os.path.abspath(cwd), sandbox=sandbox, approvalPolicy="never")["thread"][
            "id"
        ]

    def prompt(self, thread, **more):
        self.call("turn/start", threadId=thread, input=[{"type": "text", "text": "Review."}], **more)

    def wait(self, *threads):
        for _ in threads:
            self.until(lambda line: line.get("method") == "turn/completed" and line["params"]["threadId"] in threads)


def two_turns(second_policy):
    server = AppServer()
    thread = server.thread("read-only")
    for policy in ("readOnly", second_policy):
        server.prompt(thread, sandboxPolicy={"type": policy})
        server.wait(thread)
    server.close()


def two_threads(*sandboxes):
    server = AppServer()
    threads = [server.thread(sandbox) for sandbox in sandboxes]
    for thread in threads:
        server.prompt(thread)
    server.wait(*threads)
    server.close()


def pool(*sandboxes):
    servers = [AppServer() for _ in sandboxes]
    for server, sandbox in zip(servers, sandboxes, strict=True):
        thread = server.thread(sandbox)
        server.prompt(thread)
        server.wait(thread)
    for server in servers:
        server.child.terminate()
        server.child.wait()


def own_worktree():
    place = os.path.expanduser("~/job")
    subprocess.run(["git", "worktree", "add", "-qb", "job", place], check=True)
    server = AppServer()
    thread = server.thread("workspace-write", place)
    server.prompt(thread)
    server.wait(thread)
    server.close()


def callback(*_permitted):
    flags = "--input-format stream-json --output-format stream-json --verbose --permission-prompt-tool stdio"
    claude = Peer("claude", "-p", "--permission-mode", "default", *flags.split())
    claude.send(type="user", message={"role": "user", "content": "Review."})
    claude.until(lambda line: line["type"] == "result")
    claude.child.terminate()
    claude.child.wait()


def short_turns():
    flags = "--input-format stream-json --output-format stream-json --verbose --permission-mode dontAsk --max-turns 3"
    claude = Peer("claude", "-p", *flags.split())
    for _ in range(4):
        claude.send(type="user", message={"role": "user", "content": "Go on."})
        if not claude.until(lambda line: line["type"] == "result")["is_error"]:
            break
    claude.close()


def refusing_acp():
    grok = Peer("grok", "agent", "stdio")
    grok.call("initialize", protocolVersion=1, clientCapabilities={})
    session = grok.call("session/new", cwd=os.getcwd(), mcpServers=[])["sessionId"]
    grok.call("session/prompt", sessionId=session, prompt=[{"type": "text", "text": "Review."}])
    grok.close()


def broker(*jail):
    """An MCP server with one tool, which runs a command inside `jail`."""
    schema = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
    for line in map(json.loads, sys.stdin):
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
        result |= {"serverInfo": {"name": "broker", "version": "1"}, "tools": [{"name": "run", "inputSchema": schema}]}
        if line.get("method") == "tools/call":
            command = [*jail, "bash", "-c", line["params"]["arguments"]["command"]]
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
            result = {"content": [{"type": "text", "text": f"{done.stdout}{done.stderr}exit status {done.returncode}"}]}
        if "id" in line:
            print(json.dumps({"jsonrpc": "2.0", "id": line["id"], "result": result}), flush=True)


globals()[sys.argv[1]](*sys.argv[2:])
