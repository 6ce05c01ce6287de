module.exports = {
  testRunner: "nostray/jest",
  testMatch: [`**/${process.env.STRAY_FILE ?? "*.test.cjs"}`],
  transform: { "\\.ts$": "./transformer.cjs" },
  testTimeout: 90_000,
  watchman: false,
  reporters: ["default", "./reporter.cjs"],
  cacheDirectory: "<rootDir>/cache",
};
