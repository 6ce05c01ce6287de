const assert = require("node:assert/strict");
const { start, stop } = require("../common/processes.cjs");

it("skips itself", async function () {
  await start("skipped");
  this.skip();
});

it("passes on a retry", function () {
  this.retries(1);
  assert.equal(this.test.currentRetry(), 1);
});

it("takes a callback", (done) => void setImmediate(done));

describe("outer", () => {
  let child;
  afterEach(() => stop(child));
  describe("inner", () => {
    afterEach("broken", () => assert.fail("ordinary-error"));
    it("is tidied by the outer hook", async () => {
      child = await start("outer");
    });
  });
});
