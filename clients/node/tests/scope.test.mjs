// The shared layer, in a process of its own, against the real guard and against one that is broken.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";

const PRELUDE = `
  import * as cp from "node:child_process";
  import { Scope } from ${JSON.stringify(new URL("../lib/scope.js", import.meta.url))};
  const node = process.execPath;
  const show = ["-p", "process.env.NOSTRAY_TEST + ':' + process.env.KEPT"];
`;

const script = (code) => ["--input-type=module", "-e", PRELUDE + code];
const exec = promisify(execFile);

async function guarded(code) {
  const env = { ...process.env, NOSTRAY_TEST: undefined };
  const { stdout } = await exec(process.env.NOSTRAY_BIN, ["run", "--", process.execPath, ...script(code)], { env });
  return stdout.split(/\r?\n/).filter(Boolean);
}

test("an overlapping scope names the children of every function, whatever their environment", async () => {
  const seen = await guarded(`
    const scope = new Scope({ name: "a", kind: "test", overlapping: true });
    await scope.begun;
    const options = Object.freeze({ env: Object.create({ KEPT: "yes" }), stdio: "inherit" });
    await scope.run(async () => {
      cp.spawnSync(node, show, options);
      cp.execFileSync(node, show, options);
      cp.execSync(\`"\${node}" -p "\${show[1]}"\`, options);
      process.stdout.write(cp.execFileSync(node, { env: options.env, input: \`console.log(\${show[1]})\` }));
      await new Promise((resolve) => cp.spawn(node, show, options).on("exit", resolve));
    });
    await scope.end();
  `);
  assert.deepEqual(seen, Array(5).fill("a:yes"));
});

test("a serial scope leaves an empty environment empty, corrects a stale name, and names nothing once it has ended", async () => {
  const seen = await guarded(`
    const scope = new Scope({ name: "a", kind: "test" });
    await scope.begun;
    for (const env of [{}, { NOSTRAY_TEST: "stale" }, undefined]) cp.spawnSync(node, show, { env, stdio: "inherit" });
    await scope.end();
    cp.spawnSync(node, show, { stdio: "inherit" });
  `);
  assert.deepEqual(seen, ["undefined:undefined", "a:undefined", "a:undefined", "undefined:undefined"]);
});

test("overlapping tests with one name get distinct scopes", async () => {
  const seen = await guarded(`
    const scopes = [1, 2].map(() => new Scope({ name: "twin", kind: "test", overlapping: true }));
    for (const scope of scopes) scope.run(() => cp.spawnSync(node, show, { stdio: "inherit" }));
    for (const scope of scopes) await scope.end();
  `);
  assert.deepEqual(seen, ["twin:undefined", "twin (2):undefined"]);
});

test("a claim takes a child that has no name, but not the worker's parent or itself", async () => {
  const code = `
    const child = cp.spawn(node, ["-e", "console.log(); setTimeout(() => {}, 60000)"], { env: {} });
    await new Promise((resolve) => child.stdout.once("data", resolve));
    const scope = new Scope({ name: "a", kind: "test", overlapping: true });
    for (const pid of [process.pid, process.ppid, child.pid]) scope.started(pid);
    console.log((await scope.end()).message.includes(child.pid));
  `;
  await assert.rejects(guarded(code), { code: 123, stdout: "true\n", stderr: /\b1 leak/ });
});

for (const [fault, serve, warning] of [
  ["is absent", undefined, /cannot reach the guard \(ENOENT\)/],
  ["hangs up", (socket) => socket.end(), /closed the connection/],
  ["talks nonsense", (socket) => socket.end("nonsense\n"), /does not lead to a guard/],
  ["refuses", (socket) => socket.write('{"error":"too many scopes"}\n'), /too many scopes/],
]) {
  test(`a guard that ${fault} costs one warning and fails nothing`, async (t) => {
    const folder = mkdtempSync(join(tmpdir(), "ns-"));
    const address = join(process.platform === "win32" ? "\\\\.\\pipe" : "", folder, "socket");
    const server = createServer((socket) => socket.on("data", () => serve(socket)).on("error", () => {}));
    t.after(() => {
      server.close();
      rmSync(folder, { recursive: true });
    });
    if (serve) await once(server.listen(address), "listening");
    const code = `for (const name of "ab") console.log(await new Scope({ name, kind: "test" }).end());`;
    const env = { ...process.env, NOSTRAY_SOCKET: address };
    const { stdout, stderr } = await exec(process.execPath, script(code), { env });
    assert.equal(stdout, "undefined\nundefined\n");
    assert.match(stderr, warning);
    assert.equal(stderr.trimEnd().split("\n").length, 1);
  });
}
