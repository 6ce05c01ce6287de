import { writeFileSync } from "node:fs";
import { basename } from "node:path";

/** Writes each test, and each suite or file that has an error of its own. */
export default class {
  onTestRunEnd(files) {
    const results = files.flatMap((file) => {
      const entry = (names, state, errors = []) => ({
        name: [basename(file.moduleId).split(".")[0], ...names].join(" > "),
        failed: state === "failed",
        text: errors.map((error) => error.message).join("\n"),
      });
      const suites = [file, ...file.children.allSuites()].filter((suite) => suite.errors().length > 0);
      return [
        ...[...file.children.allTests()].map((test) => entry([test.fullName], test.result().state, test.result().errors)),
        ...suites.map((suite) => entry(suite === file ? [] : [suite.fullName], suite.state(), suite.errors())),
      ];
    });
    writeFileSync(process.env.RESULTS, results.map((result) => `${JSON.stringify(result)}\n`).join(""));
  }
}
