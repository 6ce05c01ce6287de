import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { it } from "node:test";
import { pathToFileURL } from "node:url";
import { isRunning } from "./support.mjs";

it("has types that fit a ChildProcess, and `await using` stops the tree", async (t) => {
  // Only inside this package does the compiled file find "nostray".
  const copies = join(import.meta.dirname, "../../.scratch");
  mkdirSync(copies, { recursive: true });
  const out = mkdtempSync(join(copies, "typed-"));
  t.after(() => rmSync(out, { recursive: true }));

  const tsc = createRequire(import.meta.url).resolve("typescript/bin/tsc");
  const options = ["--strict", "--skipLibCheck", "--module", "nodenext", "--target", "es2022", "--lib", "es2022"];
  const files = ["--types", "node", "--rootDir", ".", "--outDir", out, "typed.mts"];
  const { status, stdout } = spawnSync(process.execPath, [tsc, ...options, ...files], { cwd: import.meta.dirname });
  assert.equal(status, 0, String(stdout));

  const { leaveScope } = await import(pathToFileURL(join(out, "typed.mjs")));
  assert.ok(!isRunning(await leaveScope()));
});
