// The shell exits, and leaves an orphan that holds the pipe.
require("node:child_process").spawn("sh", ["-c", "sleep 600 &"], { stdio: ["ignore", "pipe", "ignore"] }).stdout.resume();
