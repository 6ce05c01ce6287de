import { test } from "node:test";

test("waits", () => new Promise((resolve) => setTimeout(resolve, 100_000)));
