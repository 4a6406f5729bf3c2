import { join } from 'node:path';
import { defineConfig } from 'vitest/config';
import base from '../../vitest.config.ts';

export default defineConfig({
  root: join(import.meta.dirname, '../..'),
  resolve: base.resolve,
  test: {
    include: ['tests/deployments/*.test.ts'],
    globalSetup: ['tests/deployments/support/install.ts', 'tests/support/global-setup.ts'],
    reporters: ['verbose'],
    maxWorkers: 2,
    testTimeout: 400_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 120_000, interval: 100 } },
  },
});
