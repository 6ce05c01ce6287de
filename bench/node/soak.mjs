// A host for the soak test. It runs each line of input as a script, and stops it at the next.
import { createInterface } from "node:readline";
import { spawn } from "../../clients/node/lib/library/index.cjs";

let tree;
for await (const script of createInterface({ input: process.stdin })) {
  if (tree) {
    const outcome = await tree.stop({ eofWait: 0, grace: 50 }).catch(() => ({ verdict: "unconfirmed" }));
    console.log(outcome.verdict);
    tree = undefined;
  } else {
    tree = spawn("sh", ["-c", script], { stdio: ["ignore", "inherit", "inherit"] });
  }
}
