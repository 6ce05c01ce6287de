// A pool throws and starts a new worker when one of its workers is killed.

import { Tinypool } from "tinypool";
import { expect, test } from "vitest";

const filename = new URL("pool-task.mjs", import.meta.url).href;
const pools = [];

test.each(["first", "second"])("leaves the %s pool open", async () => {
  pools.push(new Tinypool({ filename, runtime: "child_process", minThreads: 1, maxThreads: 1 }));
  expect(await pools.at(-1).run(1)).toBe(2);
});

test("uses both", async () => expect(await Promise.all(pools.map((pool) => pool.run(2)))).toEqual([3, 3]));
