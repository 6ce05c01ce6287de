import { after, afterEach, before, beforeEach, describe, test } from "node:test";
import { serial } from "../common/scenarios.cjs";

serial({
  // Node files a test under the module that calls these.
  describe: (...args) => describe(...args),
  test: (...args) => test(...args),
  beforeAll: before,
  afterAll: after,
  beforeEach,
  afterEach,
});
