const project = { test: { name: "unit", root: "../vitest", include: ["single.test.mjs"], testTimeout: 90_000 } };

export default {
  test: {
    runner: "nostray/vitest",
    projects: [process.env.STRAY_REMEDY ? { ...project, extends: true } : project],
  },
};
