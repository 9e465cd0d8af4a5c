#!/usr/bin/env node
// The shim, for a launcher that has Node run its CLI. It is valid both as a module and as a script.
import("node:child_process").then(({ spawn }) => {
  const shim = spawn("@SANDPROOF@", ["@FLAG@", ...process.argv.slice(1)], { stdio: "inherit" });
  for (const signal of /** @type {const} */ (["SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT"])) {
    process.on(signal, () => shim.kill(signal));
  }
  shim.on("exit", (code, signal) => {
    if (signal) {
      process.removeAllListeners(signal);
      process.kill(process.pid, signal);
    }
    process.exit(code ?? 1);
  });
});
