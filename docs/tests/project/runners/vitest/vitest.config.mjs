export default { test: { runner: "nostray/vitest" } };
