// Mocha's functions under the names that the other runners use.

module.exports = () => ({ describe, test: it, beforeAll: before, afterAll: after, beforeEach, afterEach });
