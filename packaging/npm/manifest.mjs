// Prints a package.json: `manifest.mjs platform VERSION OS-CPU`, or `manifest.mjs main VERSION DIST`.

import { readdirSync, readFileSync } from "node:fs";

const [kind, version, argument] = process.argv.slice(2);
const client = JSON.parse(readFileSync(new URL("../../clients/node/package.json", import.meta.url), "utf8"));
// common.sh has checked the address. JSON leaves out a key that is undefined.
const address = process.env.NOSTRAY_REPOSITORY;
const repository = address ? { type: "git", url: `git+${address}.git` } : undefined;

function platformPackage(platform) {
  const [os, cpu] = platform.split("-");
  return {
    name: `nostray-${platform}`,
    version,
    description: `The nostray binary for ${platform}`,
    license: client.license,
    repository,
    os: [os],
    cpu: [cpu],
    // Yarn would otherwise leave the binary inside a zip file.
    preferUnplugged: true,
  };
}

function mainPackage(dist) {
  // Only what was built: npm would ask the registry for any other name.
  const platforms = readdirSync(dist)
    .filter((file) => file.endsWith(`-${version}.tgz`))
    .flatMap((file) => /^nostray-(linux|darwin|win32)-\w+/.exec(file)?.[0] ?? []);
  return {
    ...client,
    repository,
    scripts: undefined,
    devDependencies: undefined,
    files: [...client.files, "bin", "LICENSE-*"],
    bin: { nostray: "bin/nostray.mjs" },
    optionalDependencies: Object.fromEntries(platforms.map((name) => [name, version])),
  };
}

if (client.version !== version) {
  console.error(`packaging: the version of clients/node is not ${version}`);
  process.exit(1);
}
console.log(JSON.stringify(kind === "main" ? mainPackage(argument) : platformPackage(argument), null, 2));
