#!/usr/bin/env node
// Runs the tallytop binary from the npm package for this platform.
"use strict";

const { spawnSync } = require("node:child_process");

const isWindows = process.platform === "win32";

function fail(message) {
  console.error(`tallytop: ${message}`);
  process.exit(1);
}

function findBinary() {
  // Windows on Arm runs the x64 binary.
  const platform = isWindows ? "windows-x64" : `${process.platform}-${process.arch}`;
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

if (!isWindows) {
  // The binary takes this process's place, so it gets every signal and no Node.js stays in memory.
  process.execve(binary, [binary, ...args], process.env);
}

// Windows cannot do that. Its console sends Ctrl-C to both, and the binary has to restore the terminal before it ends.
process.on("SIGINT", () => {});
const { error, status } = spawnSync(binary, args, { stdio: "inherit" });
if (error) {
  fail(`cannot run ${binary}: ${error.message}`);
}
process.exit(status ?? 1);
