// Types a job into bash on a terminal. Closing the terminal ends the job in spite of `nohup`, unless --keep is given.

import pty from "node-pty";
import { wrap } from "nostray";

const { command, args, tree } = wrap("bash", ["--norc"], { killSignal: "SIGHUP", grace: 500 });
const terminal = pty.spawn(command, args, {});
console.log("shell", await tree.started);

terminal.write("nohup sh -c 'echo job $$; exec sleep 60' | cat &\r");
let screen = "";
await new Promise((resolve) => terminal.onData((text) => /job \d+\s/.test((screen += text)) && resolve()));
console.log(/job \d+/.exec(screen)[0]);

if (process.argv.includes("--keep")) {
  await tree.detach();
  terminal.kill("SIGHUP");
} else {
  console.log((await tree.stop()).verdict);
}
