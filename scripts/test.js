import { build, install, step } from './steps.js';

// Tests make their own servers, and must never reach the ones that the shell points at.
delete process.env.DATABASE_URL;
delete process.env.REDIS_URL;

install();
build();
step('Finding Postgres and Redis', 'node dist/outdeck.js demo programs');
step('Finding Chromium and promtool', 'node scripts/test-programs.js');
step('Lint', 'biome ci --error-on-warnings --colors=off');
step('Types', 'tsc');
step('Unused files, exports and packages', 'knip');
step('Unit, integration and fault tests', 'vitest run');
step('Browser tests', 'playwright test');
