// Leaks from lines that a compiler moves. Each such line names its stray in a comment, for the test to find.

import { execFileSync, execSync, spawn, spawnSync, type StdioOptions } from "node:child_process";
import { once } from "node:events";
// @ts-expect-error -- the harness installs this stand-in for a published package
import library from "library";
// @ts-expect-error -- it has no types
import processes from "./processes.cjs";

interface Runner {
  test(name: string, code: () => unknown): void;
}

const node = process.execPath;
const stdio: StdioOptions = ["ignore", "pipe", "ignore"];
const { forget, strayArguments: stray } = processes;
const quoted = (words: string[]): string => [node, ...words].map((word) => `"${word}"`).join(" ");

export function origins({ test }: Runner): void {
  test("through a shell", async () => {
    const child = spawn(`${quoted(stray("shell"))} && exit`, { shell: true, stdio }); // stray-shell
    await once(child.stdout!, "data");
    forget(child);
  });

  test("in synchronous calls", () => {
    execSync(quoted([...stray("synchronous"), "daemon"]), { stdio }); // stray-synchronous
    execFileSync(node, [...stray("bare"), "daemon"], { stdio, env: {} }); // stray-bare
    spawnSync(node, ["--version"]);
  });

  test("beside a running child", async () => {
    const child = library.spawn(node, stray("library"), { stdio }); // stray-library
    await once(child.stdout, "data");
    forget(child);
    execFileSync(node, [...stray("second"), "daemon"], { stdio }); // stray-second
  });

  test("from a library's own timer", async () => {
    const child = await new Promise((resolve) => library.spawnLater(node, stray("unknown"), { stdio }, resolve));
    await once(child.stdout, "data");
    forget(child);
  });
}
