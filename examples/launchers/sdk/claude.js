// Has Claude Code review a checkout, through the Agent SDK. Usage: node claude.js DIRECTORY PROMPT_FILE [SESSION]
import { readFile } from "node:fs/promises";
import { query } from "@anthropic-ai/claude-agent-sdk";

const [directory, promptFile, session] = process.argv.slice(2);

/** @type {import("@anthropic-ai/claude-agent-sdk").Options} */
const options = {
  cwd: directory,
  tools: ["Read", "Grep", "Glob"],
  permissionMode: "dontAsk",
  settingSources: [],
  strictMcpConfig: true,
  resume: session,
};

for await (const message of query({ prompt: await readFile(promptFile, "utf8"), options })) {
  if (message.type === "result") {
    console.log(message.subtype === "success" ? message.result : message.subtype);
    process.exitCode = message.is_error ? 1 : 0;
  }
}
