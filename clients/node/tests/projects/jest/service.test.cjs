// Jest transforms a module when it is first required: here, in the middle of a test.
test("starts the service", () => expect(require("./first.ts").first).toBe(1));
test("uses it again", () => expect(require("./second.ts").second).toBe(2));
