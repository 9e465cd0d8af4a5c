// A small MCP client that has codex-mcp-server review a directory. Usage: review.mjs DIRECTORY PROMPT_FILE
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

const [workingDirectory, promptFile] = process.argv.slice(2);
const server = spawn("codex-mcp-server", { stdio: ["pipe", "pipe", "inherit"] });

/** @param {object} message */
function send(message) {
  server.stdin.write(JSON.stringify({ jsonrpc: "2.0", ...message }) + "\n");
}

const clientInfo = { name: "review", version: "1" };
send({ id: 1, method: "initialize", params: { protocolVersion: "2025-06-18", capabilities: {}, clientInfo } });
for await (const line of createInterface({ input: server.stdout })) {
  const { id, result } = JSON.parse(line);
  if (id === 1) {
    const request = { prompt: readFileSync(promptFile, "utf8"), sandbox: "read-only", workingDirectory };
    send({ method: "notifications/initialized" });
    send({ id: 2, method: "tools/call", params: { name: "codex", arguments: request } });
  } else if (id === 2) {
    console.log(result.content[0].text);
    process.exitCode = result.isError ? 1 : 0;
    server.stdin.end();
  }
}
