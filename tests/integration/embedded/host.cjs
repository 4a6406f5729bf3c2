// Runs in an installed example. It uses the package as a CommonJS host would, and prints what that left behind.
const { readFileSync } = require('node:fs');

const traces = () => ({
  listeners: process.eventNames().map(String),
  environment: Object.keys(process.env),
  zod: Object.keys(globalThis).filter((name) => name.startsWith('__zod')),
  dirname: globalThis.__dirname ?? null,
});

async function main() {
  const before = traces();
  const { startRelay } = require('outdeck-relay');
  const options = { databaseUrl: process.env.DATABASE_URL, redisUrl: process.env.REDIS_URL };
  const relays = await Promise.all(['notify', 'wal'].map((wake) => startRelay({ ...options, wake })));
  await Promise.all(relays.map((relay) => relay.drain()));
  const during = traces();
  await Promise.all(relays.map((relay) => relay.stop()));
  const source = readFileSync(require.resolve('outdeck-relay'), 'utf8');
  const required = [...source.matchAll(/[^.\w]require\(["']([^"']+)/g)].map(([, name]) => name);
  console.log(JSON.stringify({ before, during, required }));
}

main();
