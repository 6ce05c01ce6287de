import { spawn } from "node:child_process";
import { test } from "vitest";

test("boots", () => spawn("sleep", ["600"], { stdio: "ignore" }).unref());
