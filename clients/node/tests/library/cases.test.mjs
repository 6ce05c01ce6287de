// Every tree of the shared table, ended in every way.

import assert from "node:assert/strict";
import { once } from "node:events";
import { describe, it } from "node:test";
import { run, spawn } from "nostray";
import { announced, assertGone, assertGoneSoon, cases, isRunning, leased, startHost, unixOnly } from "./support.mjs";

const grace = 100;

for (const { name, command, args } of cases) {
  describe(name, { ...unixOnly, concurrency: true }, () => {
    it("ends by a stop", async (t) => {
      const tree = spawn(command, args, { env: leased(t), grace });
      const fixture = await announced(tree.stdout);
      assert.equal(await tree.started, fixture.pids[0]);
      const listed = await tree.processes();
      assert.deepEqual(listed.map(({ pid }) => pid).sort(), fixture.pids.toSorted());
      assert.deepEqual(listed.find(({ pid }) => pid === fixture.pids.at(-1)).ports, [fixture.port]);
      const outcome = await tree.stop();
      await assertGone(fixture);
      assert.deepEqual([outcome.verdict, outcome.endedBy], ["confirmed", "stop"]);
    });

    it("ends by a timeout", async (t) => {
      let result;
      // On a busy machine, the timeout may come before the tree is complete.
      for (let timeout = 500; !result?.stdout; timeout *= 2) {
        result = await run(command, args, { env: leased(t), grace, timeout });
        assert.ok(result.timedOut, result.stderr);
      }
      await assertGone(JSON.parse(result.stdout));
    });

    it("ends by an abort", async (t) => {
      const controller = new AbortController();
      const tree = spawn(command, args, { env: leased(t), grace, signal: controller.signal });
      const fixture = await announced(tree.stdout);
      controller.abort("enough");
      const [error] = await once(tree, "error");
      await assertGone(fixture);
      assert.deepEqual([error.name, error.cause], ["AbortError", "enough"]);
    });

    it("ends with the command", async (t) => {
      const { code, stdout } = await run(command, [...args, "--exit"], { env: leased(t), grace, settle: 0 });
      await assertGone(JSON.parse(stdout));
      assert.equal(code, 0);
    });

    for (const how of ["spawn", "wrap"]) {
      it(`ends by SIGKILL of a host that used ${how}`, async (t) => {
        const host = startHost(t, "owner.mjs", [how, command, ...args]);
        const fixture = await announced(host.stdout);
        assert.ok(fixture.pids.every(isRunning));
        host.kill("SIGKILL");
        await assertGoneSoon(fixture);
      });
    }
  });
}
