import { test } from "node:test";
import { daemonize } from "../common/processes.cjs";

daemonize("module");

test("is not blamed", () => {});
