// A process to leak: `stray.cjs LEDGER LABEL [daemon]`. It prints its pid once it is in the ledger, and ends itself
// if nothing else does. As a daemon it leaves that to a detached copy, and exits.

const { spawn } = require("node:child_process");
const { appendFileSync } = require("node:fs");

const [ledger, label, mode] = process.argv.slice(2);

if (mode === "daemon") {
  const copy = spawn(process.execPath, [__filename, ledger, label], {
    detached: true,
    stdio: ["ignore", "pipe", "ignore"],
  });
  copy.stdout.once("data", (pid) => process.stdout.write(pid, () => process.exit()));
} else {
  appendFileSync(ledger, `${process.pid}\n`);
  process.stdout.write(`${process.pid}\n`);
  setTimeout(() => {}, 180_000);
}
