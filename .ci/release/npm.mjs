// Lays out the npm packages: one with the binary for each platform, and a launcher that depends on them all.
// npm installs only the one whose `os` and `cpu` fit, so no install script runs and nothing else is downloaded.
//
//     node npm.mjs BINARIES OUT < the package's entry in `cargo metadata`
//
// It runs in the root of the repository.

import fs from "node:fs";
import path from "node:path";

const SYSTEMS = { linux: "linux", darwin: "darwin", windows: "win32" };
const PROCESSORS = { x86_64: "x64", aarch64: "arm64" };

const [binaries, out] = process.argv.slice(2);
const crate = JSON.parse(fs.readFileSync(0, "utf8"));

function writePackage(fields, files) {
  const folder = path.join(out, fields.name);
  fs.mkdirSync(folder, { recursive: true });
  const { version, description, license } = crate;
  const url = process.env.REPOSITORY_URL ?? crate.repository;
  const repository = url ? { type: "git", url: `git+${url}.git` } : undefined;
  const manifest = { version, description, license, repository, ...fields };
  fs.writeFileSync(path.join(folder, "package.json"), JSON.stringify(manifest, null, 2) + "\n");
  for (const file of ["LICENSE", ...files]) {
    fs.copyFileSync(file, path.join(folder, path.basename(file)));
  }
  return folder;
}

const optionalDependencies = {};
for (const target of fs.readdirSync(binaries)) {
  const [processor, , system] = target.split("-");
  const os = SYSTEMS[system];
  const cpu = PROCESSORS[processor];
  if (!os || !cpu) {
    throw new Error(`npm has no name for the target ${target}`);
  }
  // npm takes some names with "win32" in them for spam.
  const name = `tallytop-${system}-${cpu}`;
  const program = os === "win32" ? "tallytop.exe" : "tallytop";
  const files = [path.join(binaries, target, program), "assets/prices/LICENSE-genai-prices", "assets/prices/LICENSE-litellm"];
  // Windows on Arm runs the x64 binary.
  const cpus = os === "win32" ? [cpu, "arm64"] : [cpu];
  // Yarn would otherwise keep the package zipped, where the binary cannot run.
  const folder = writePackage({ name, os: [os], cpu: cpus, preferUnplugged: true }, files);
  fs.chmodSync(path.join(folder, program), 0o755);
  optionalDependencies[name] = crate.version;
}

const launcher = {
  name: "tallytop",
  keywords: crate.keywords,
  bin: { tallytop: "launcher.js" },
  engines: { node: ">=26" },
  optionalDependencies,
};
writePackage(launcher, [".ci/release/launcher.js", "README.md"]);
