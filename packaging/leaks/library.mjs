import { run } from "nostray";

const { outcome } = await run("setsid sleep 60 & echo $! >pid", { shell: true, timeout: 20_000 });
for (const { name, pid } of outcome.processes) console.log(outcome.verdict, name, String(pid));
