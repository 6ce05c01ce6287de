import { basename } from "node:path";

/** Writes each test, and each suite or file that has an error of its own, with what was printed about it. */
export default async function* (events) {
  const results = [];
  const stderr = new Map();
  const names = [];
  for await (const { type, data } of events) {
    const file = basename(data?.file ?? "");
    if (type === "test:start") names.splice(data.nesting, Infinity, data.name);
    if (type === "test:stderr") {
      stderr.set(file, (stderr.get(file) ?? "") + data.message);
      process.stderr.write(data.message);
    }
    if (type === "test:diagnostic" && file) results.at(-1).text += data.message;
    if (type !== "test:pass" && type !== "test:fail") continue;
    const { error } = data.details;
    const failed = error !== undefined && error.failureType !== "subtestsFailed";
    if (data.details.type === "suite" && !failed) continue;
    const isFile = data.name.endsWith(file);
    const name = [file.split(".")[0], ...(isFile ? [] : names.slice(0, data.nesting + 1))].join(" > ");
    results.push({ name, failed, text: (isFile ? stderr.get(file) : error?.cause?.message) ?? "" });
  }
  for (const result of results) yield `${JSON.stringify(result)}\n`;
}
