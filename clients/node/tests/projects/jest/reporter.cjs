const { appendFileSync } = require("node:fs");
const { basename } = require("node:path");

/** Writes each test, and each file that has an error of its own. */
module.exports = class {
  onTestResult(_test, { testFilePath, testResults, testExecError }) {
    const write = (names, failed, text) => {
      const name = [basename(testFilePath).split(".")[0], ...names].join(" > ");
      appendFileSync(process.env.RESULTS, `${JSON.stringify({ name, failed, text })}\n`);
    };
    for (const { ancestorTitles, title, status, failureMessages } of testResults) {
      write([...ancestorTitles, title], status === "failed", failureMessages.join("\n"));
    }
    if (testExecError) write([], true, testExecError.stack);
  }
};
