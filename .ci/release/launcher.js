#!/usr/bin/env node
// Runs the tallytop binary from the npm package for this platform.
"use strict";

const { spawn } = require("node:child_process");
const { constants } = require("node:os");

const isWindows = process.platform === "win32";

function fail(message) {
  console.error(`tallytop: ${message}`);
  process.exit(1);
}

function findBinary() {
  const platform = `${process.platform}-${process.arch}`;
  const name = `tallytop-${platform}`;
  if (!(name in require("./package.json").optionalDependencies)) {
    fail(`there is no binary for ${platform}; build tallytop from its source with cargo`);
  }
  try {
    return require.resolve(`${name}/tallytop${isWindows ? ".exe" : ""}`);
  } catch {
    fail(`the package ${name} is missing; install tallytop again without --omit=optional`);
  }
}

const binary = findBinary();
const args = process.argv.slice(2);

const child = spawn(binary, args, { stdio: "inherit" });
child.on("error", (error) => fail(`cannot run ${binary}: ${error.message}`));
child.on("exit", (code, signal) => process.exit(code ?? 128 + constants.signals[signal]));
// The binary has to restore the terminal and save its history, so it decides when to end. On Windows the console tells
// it directly, and passing a signal on would kill it at once.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  process.on(signal, () => isWindows || child.kill(signal));
}
