// `owner.mjs HOW COMMAND ARGS...` starts a tree that shares its output, and then has nothing else to do.

import { spawn as plainSpawn } from "node:child_process";
import { spawn, wrap } from "nostray";

const [how, command, ...args] = process.argv.slice(2);
const stdio = ["ignore", "inherit", "inherit"];

if (how === "wrap") {
  const wrapped = wrap(command, args, { grace: 100 });
  plainSpawn(wrapped.command, wrapped.args, { stdio });
} else {
  const tree = spawn(command, args, { stdio, grace: 100 });
  tree.on("exit", (code) => (process.exitCode = code));
  if (how === "detach") await tree.detach();
  if (how.startsWith("unref")) {
    tree.unref();
    // The test closes the input once the tree is complete.
    process.stdin.resume().on("end", async () => {
      if (how === "unref, then stop") console.log(JSON.stringify((await tree.stop()).verdict));
    });
  }
}
