const { spawn } = require("nostray");

const tree = spawn("setsid sleep 60 & echo $! >pid; cat pid; wait", { shell: true });
tree.stdout.once("data", async (pid) => console.log((await tree.stop()).verdict, String(pid)));
