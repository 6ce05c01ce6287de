const { spawn } = require("node:child_process");

it("boots", () => spawn("sleep", ["600"], { stdio: "ignore" }).unref());
