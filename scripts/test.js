import { build, install, step } from './steps.js';

// Tests make their own servers, and must never reach the ones that the shell points at.
delete process.env.DATABASE_URL;
delete process.env.REDIS_URL;

await install();
await build();
await step('Finding Postgres and Redis', 'node dist/outdeck.js demo programs');
await step('Finding Chromium and promtool', 'node scripts/test-programs.js');
await step('Lint', 'biome ci --error-on-warnings --colors=off');
await step('Types', 'tsc');
await step('Unused files, exports and packages', 'knip');
await step('Unit, integration and fault tests', 'vitest run');
await step('Browser tests', 'playwright test');
