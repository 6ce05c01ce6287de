import { spawn } from "node:child_process";
import { test } from "node:test";

test("boots", () => spawn("sleep", ["600"], { stdio: "ignore" }).unref());
