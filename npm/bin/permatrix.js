#!/usr/bin/env node
// Starts the binary that npm installed for this platform, and passes signals to it and its exit code back.
import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import { constants } from "node:os";

/** The exit code of permatrix for "no answer". */
const NO_ANSWER = 3;

/** @type {(cause: string, help: string) => never} */
function fail(cause, help) {
  console.error(`error: ${cause}\n  help: ${help}`);
  process.exit(NO_ANSWER);
}

/** @type {() => string} */
function binary() {
  const name = `permatrix-${process.platform}-${process.arch}`;
  const require = createRequire(import.meta.url);
  try {
    return require.resolve(`${name}/permatrix${process.platform === "win32" ? ".exe" : ""}`);
  } catch {
    return fail(
      `the package ${name}, which holds the binary, is not installed`,
      "install its archive beside this package, or build permatrix from its source with cargo",
    );
  }
}

const child = spawn(binary(), process.argv.slice(2), { stdio: "inherit" });
for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"])) {
  // On Windows the console has told the child already, and `kill` would end it before it has saved its results.
  process.on(signal, () => process.platform === "win32" || child.kill(signal));
}
child.on("error", (error) => fail(`cannot start the binary: ${error.message}`, "install permatrix again"));
child.on("exit", (code, signal) => process.exit(signal === null ? code : 128 + constants.signals[signal]));
