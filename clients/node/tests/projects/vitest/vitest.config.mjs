export default {
  test: {
    runner: "nostray/vitest",
    include: [process.env.STRAY_FILE ?? "*.test.mjs"],
    testTimeout: 90_000,
    hookTimeout: 90_000,
  },
};
