#!/usr/bin/env node
// The `nostray` command of the npm package: finds the binary, and becomes it where Node can.

import { spawn } from "node:child_process";
import { accessSync, closeSync, constants as files, openSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { constants } from "node:os";

const OWN_FAILURE = 125;
const PASSED_SIGNALS = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGALRM", "SIGUSR1", "SIGUSR2"];
const KEYBOARD_SIGNALS = ["SIGINT", "SIGQUIT"];
const PARENT_POLL_MS = 100;

const isWindows = process.platform === "win32";

function fail(message) {
  console.error(`nostray: ${message}`);
  process.exit(OWN_FAILURE);
}

function findBinary() {
  const name = `nostray-${process.platform}-${process.arch}`;
  try {
    const binary = createRequire(import.meta.url).resolve(`${name}/bin/nostray${isWindows ? ".exe" : ""}`);
    accessSync(binary, files.X_OK);
    return binary;
  } catch (error) {
    const cause = error.code === "MODULE_NOT_FOUND" ? "that package is not installed" : error.message;
    return fail(`the command needs the binary in the npm package ${name}, but ${cause}`);
  }
}

function become(binary, args) {
  // Node ignores these two, and an exec would pass that on. It resets a handler to the default.
  for (const signal of ["SIGPIPE", "SIGXFSZ"]) process.on(signal, () => {});
  process.execve(binary, [binary, ...args], process.env);
}

/** Node does not say who sent a signal. In a terminal's foreground, Ctrl-C is far the likeliest. */
function isInForeground() {
  try {
    if (process.platform !== "linux") {
      closeSync(openSync("/dev/tty", "r"));
      return true;
    }
    const stat = readFileSync("/proc/self/stat", "latin1");
    const [, , group, , , foregroundGroup] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    return group === foregroundGroup;
  } catch {
    return false;
  }
}

/** To the binary, `--owner parent` means this process, which must then follow its own parent. */
function followParent(args) {
  const ownArguments = args.includes("--") ? args.slice(0, args.indexOf("--")) : args;
  if (!/\0--owner[=\0]parent\0/.test(`${ownArguments.join("\0")}\0`)) return;
  const parent = process.ppid;
  setInterval(() => {
    try {
      // Unix gives an orphan a new parent. Windows keeps the old id, which signal 0 only probes.
      if (isWindows) process.kill(parent, 0);
      if (process.ppid === parent) return;
    } catch (error) {
      if (error.code !== "ESRCH") return;
    }
    process.exit(OWN_FAILURE);
  }, PARENT_POLL_MS);
}

function exitLike(code, signal) {
  if (!signal) process.exit(code);
  process.removeAllListeners(signal);
  // Adding and removing a listener leaves the default action, even for a signal that Node ignores.
  if (signal !== "SIGKILL") process.on(signal, () => {}).removeAllListeners(signal);
  process.kill(process.pid, signal);
  process.exit(128 + constants.signals[signal]);
}

function standInFor(binary, args) {
  let child;
  for (const signal of isWindows ? ["SIGINT", "SIGBREAK"] : PASSED_SIGNALS) {
    process.on(signal, () => {
      // A console or terminal has sent it to the command already.
      if (!isWindows && !(KEYBOARD_SIGNALS.includes(signal) && isInForeground())) child.kill(signal);
    });
  }
  if (args[0] === "run") {
    followParent(args);
    // So the tree ends with this process, even by SIGKILL. The user's own --owner comes later, and replaces it.
    args = args.toSpliced(1, 0, `--owner=${process.pid}`);
  }
  child = spawn(binary, args, { stdio: "inherit" })
    .on("error", (error) => fail(`cannot run ${binary}: ${error.message}`))
    .on("exit", exitLike);
}

const launch = process.execve && !isWindows ? become : standInFor;
launch(findBinary(), process.argv.slice(2));
