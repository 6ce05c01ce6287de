const { appendFileSync } = require("node:fs");
const { basename } = require("node:path");

/** Writes each pass and each failure, of a test or a hook. */
module.exports = function (runner) {
  const write = (task, error) => {
    const titles = task.titlePath().filter((title) => title !== '"after all" hook');
    const name = [basename(task.file).split(".")[0], ...titles].join(" > ");
    appendFileSync(process.env.RESULTS, `${JSON.stringify({ name, failed: Boolean(error), text: error?.message ?? "" })}\n`);
  };
  runner.on("pass", write).on("fail", write);
};
