// Has Codex review a checkout, through the Codex SDK. Usage: node codex.js DIRECTORY PROMPT_FILE [THREAD]
import { readFile } from "node:fs/promises";
import { Codex } from "@openai/codex-sdk";

const [directory, promptFile, threadId] = process.argv.slice(2);

/** @type {import("@openai/codex-sdk").ThreadOptions} */
const options = { workingDirectory: directory, sandboxMode: "read-only", approvalPolicy: "never" };

const codex = new Codex({ codexPathOverride: "/opt/review/bin/codex" });
const thread = threadId ? codex.resumeThread(threadId, options) : codex.startThread(options);
const turn = await thread.run(await readFile(promptFile, "utf8"));
console.log(turn.finalResponse);
