// `host.mjs LIBRARY COMMAND ARGS...` starts a command, and stops it as well as that library can once a line is typed.

import { spawn as plainSpawn } from "node:child_process";
import { once } from "node:events";
import { execa } from "execa";
import treeKill from "tree-kill";
import { spawn } from "../../clients/node/lib/library/index.cjs";

const GRACE_MS = 500;
const [library, command, ...args] = process.argv.slice(2);

const libraries = {
  nostray() {
    const tree = spawn(command, args, { grace: GRACE_MS });
    return [tree.stdout, () => tree.stop()];
  },
  execa() {
    const child = execa(command, args, { killDescendants: true, forceKillAfterDelay: GRACE_MS, reject: false });
    return [child.stdout, () => child.kill()];
  },
  "tree-kill"() {
    const child = plainSpawn(command, args);
    const stop = () => {
      treeKill(child.pid);
      const timer = setTimeout(() => treeKill(child.pid, "SIGKILL"), GRACE_MS);
      child.once("exit", () => clearTimeout(timer));
    };
    return [child.stdout, stop];
  },
};

const [output, stop] = libraries[library]();
output.pipe(process.stdout, { end: false });
await once(process.stdin, "data");
stop();
