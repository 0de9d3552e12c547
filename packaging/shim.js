#!/usr/bin/env node
// Runs the native binary that this file is named after. It serves people at a terminal: the launcher goes
// straight to the binary, since starting Node takes far longer than judging a call.
"use strict";

const { spawn } = require("node:child_process");
const { constants } = require("node:os");
const { basename } = require("node:path");

const name = basename(__filename, ".js");
const native = `@hookgate/${process.platform}-${process.arch}`;

function fail(reason) {
  console.error(`${name}: ${reason}`);
  // Wired as a hook, any other status would let the call through.
  process.exit(2);
}

function binary() {
  try {
    return require.resolve(`${native}/bin/${name}${process.platform === "win32" ? ".exe" : ""}`);
  } catch {
    return fail(`the package ${native} is missing. Install hookgate again, with its optional dependencies.`);
  }
}

const child = spawn(binary(), process.argv.slice(2), { stdio: "inherit" });
for (const signal of ["SIGHUP", "SIGINT", "SIGTERM"]) {
  process.on(signal, () => child.kill(signal));
}
child.on("error", (error) => fail(error.message));
child.on("exit", (status, signal) => process.exit(status ?? 128 + constants.signals[signal]));
