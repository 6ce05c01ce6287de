function spinForAWhile() {
  for (const end = Date.now() + 100_000; Date.now() < end; );
}

test("spins", () => spinForAWhile());
