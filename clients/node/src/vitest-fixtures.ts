// Vitest sets up a fixture of file or worker scope inside the first test that uses it. Without a scope of its own,
// its server would be blamed on that test, and stopped under the later ones.
//
// Vitest has no hook around a fixture, so this reads its registry. It does nothing if that has another shape.

import { Scope } from "./scope.js";

type SetUp = (context: unknown, use: (value: unknown) => Promise<void>) => Promise<void>;

interface Fixture {
  name: string;
  scope?: string;
  value: unknown;
}

interface ChainContext {
  getFixtures?: () => { constructor: { _definitions?: { _registrations?: Map<string, Fixture> }[] } } | undefined;
}

const scoped = new WeakSet<Fixture>();

/** Gives a scope to each such fixture that has been declared on `test`, or on an extension of it. */
export function scopeSharedFixtures(test: object): void {
  for (const fixture of declaredFixtures(test)) {
    if (typeof fixture.value !== "function" || scoped.has(fixture)) continue;
    if (fixture.scope !== "file" && fixture.scope !== "worker") continue;
    scoped.add(fixture);
    fixture.value = new Proxy(fixture.value as SetUp, {
      apply: (setUp, _self, args: Parameters<SetUp>) => runFixture(fixture, setUp, ...args),
    });
  }
}

function declaredFixtures(test: object): Fixture[] {
  return Object.getOwnPropertySymbols(test)
    .map((key) => Reflect.get(test, key) as ChainContext | undefined)
    .flatMap((chain) => chain?.getFixtures?.()?.constructor._definitions ?? [])
    .flatMap((definition) => [...(definition._registrations?.values() ?? [])]);
}

async function runFixture(fixture: Fixture, setUp: SetUp, ...[context, use]: Parameters<SetUp>): Promise<void> {
  const parent = Scope.running();
  let file = parent;
  while (file?.parent) file = file.parent;
  const scope = new Scope({ name: `${file?.name} > fixture ${fixture.name}`, kind: "fixture", parent });
  await scope.begun;
  const errors: unknown[] = [];
  const pauseAndUse = (value: unknown): Promise<void> => scope.pause().then(() => use(value));
  try {
    await scope.run(() => setUp(context, pauseAndUse));
  } catch (error) {
    errors.push(error);
  }
  const leak = await scope.end();
  if (leak) errors.push(leak);
  if (errors.length > 0) throw errors.length === 1 ? errors[0] : new AggregateError(errors);
}
