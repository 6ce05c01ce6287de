export default {
  test: {
    runner: "nostray/vitest",
    testTimeout: 90_000,
    hookTimeout: 90_000,
  },
};
