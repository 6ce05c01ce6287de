// Starts the processes that the fixture projects leak or tidy up, and probes them without the guard's help.

const { execFileSync, spawn } = require("node:child_process");
const { once } = require("node:events");
const { appendFileSync, readFileSync } = require("node:fs");
const { join } = require("node:path");

const ledger = process.env.STRAY_LEDGER;
const strayArguments = (label) => [join(__dirname, "stray.cjs"), ledger, `stray-${label}`];
const stdio = ["ignore", "pipe", "ignore"];

function forget(child) {
  child.stdout.destroy();
  child.unref();
  return child;
}

async function start(label, options = {}) {
  const child = spawn(process.execPath, strayArguments(label), { stdio, ...options });
  await once(child.stdout, "data");
  return forget(child);
}

async function stop(child) {
  child.ref();
  if (!child.kill()) throw new Error("it was stopped too early");
  await once(child, "exit");
}

/** Forks twice, with an empty environment. Returns the daemon's pid. */
function daemonize(label) {
  return Number(execFileSync(process.execPath, [...strayArguments(label), "daemon"], { stdio, env: {} }));
}

/** Redis overwrites its command line and its environment. */
async function startRedis() {
  const socket = `${ledger}-${require("node:crypto").randomUUID().slice(0, 8)}-stray-redis`;
  const child = spawn("redis-server", ["--port", "0", "--unixsocket", socket, "--save", ""], { stdio });
  appendFileSync(ledger, `${child.pid}\n`);
  let log = "";
  for await (const text of child.stdout) {
    log += text;
    if (/ready to accept/i.test(log)) return forget(child);
  }
  throw new Error(`redis-server did not start: ${log}`);
}

function isRunning(pid) {
  try {
    process.kill(pid, 0);
    // A process shows as a zombie once its first thread has exited, while the others may still hold its port.
    return process.platform !== "linux" || !/^State:\tZ.*^Threads:\t[01]$/ms.test(readFileSync(`/proc/${pid}/status`, "utf8"));
  } catch (error) {
    if (error.code === "ESRCH" || error.code === "ENOENT") return false;
    throw error;
  }
}

module.exports = { daemonize, forget, isRunning, start, startRedis, stop, strayArguments };
