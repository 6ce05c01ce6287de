import { bench } from "vitest";

bench("adds up", () => void (1 + 1), { time: 0, iterations: 1, warmupTime: 0, warmupIterations: 0 });
