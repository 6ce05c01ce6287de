const plugin = { testRunner: "nostray/jest" };
const project = { displayName: "unit", rootDir: "../jest", testMatch: ["**/single.test.cjs"], cacheDirectory: "<rootDir>/cache" };

module.exports = {
  ...plugin,
  watchman: false,
  testTimeout: 90_000,
  projects: [process.env.STRAY_REMEDY ? { ...project, ...plugin } : project],
};
