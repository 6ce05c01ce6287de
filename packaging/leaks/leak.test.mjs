import { execFileSync, spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { test } from "node:test";

test("tidy", () => {
  execFileSync("true");
});

test("leaks", () => {
  const child = spawn("sleep", ["60"], { detached: true, stdio: "ignore" });
  child.unref();
  writeFileSync("pid", String(child.pid));
});
