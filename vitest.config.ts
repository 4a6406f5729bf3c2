import { defineConfig } from 'vitest/config';

const root = import.meta.dirname;
const alias = [
  { find: /^@\//, replacement: `${root}/` },
  { find: /^outdeck-relay$/, replacement: `${root}/worker/index.ts` },
  { find: /^outdeck-sdk$/, replacement: `${root}/lib/sdk/src/index.ts` },
  { find: /^outdeck-sdk\/(.*)$/, replacement: `${root}/lib/sdk/src/$1.ts` },
];

export default defineConfig({
  resolve: { alias },
  test: {
    // One more than the cores of the smallest machine, because these tests often wait for servers and workers.
    maxWorkers: 3,
    // Loading the product again for each file would take a tenth of the run.
    isolate: false,
    unstubEnvs: true,
    restoreMocks: true,
    testTimeout: 120_000,
    projects: [
      { extends: true, test: { name: 'unit', include: ['tests/unit/**/*.test.ts'] } },
      {
        extends: true,
        test: {
          name: 'integration',
          include: ['tests/{integration,faults}/**/*.test.ts'],
          globalSetup: 'tests/support/global-setup.ts',
          hookTimeout: 120_000,
          expect: { poll: { timeout: 45_000, interval: 50 } },
        },
      },
    ],
  },
});
