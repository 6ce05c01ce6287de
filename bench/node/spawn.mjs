// `spawn.mjs RUNS BINARY` runs /bin/true with each library in turn, and prints their times in milliseconds as JSON.

import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { execa } from "execa";
import { run } from "../../clients/node/lib/library/index.cjs";

const [runs, binary] = process.argv.slice(2);
const contenders = Object.entries({
  execFile: () => promisify(execFile)("/bin/true"),
  execa: () => execa("/bin/true"),
  nostray: () => run("/bin/true", { binary }),
});

const samples = Object.fromEntries(contenders.map(([name]) => [name, []]));
for (let turn = 0; turn < Number(runs); turn++) {
  for (const [name, call] of contenders) {
    const begun = performance.now();
    await call();
    samples[name].push(performance.now() - begun);
  }
  contenders.push(contenders.shift());
}
console.log(JSON.stringify(samples));
