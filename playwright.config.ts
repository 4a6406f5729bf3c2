import { defineConfig } from '@playwright/test';
import { chromiumPath } from './scripts/chromium.js';

export default defineConfig({
  testDir: 'tests/e2e',
  globalSetup: './tests/e2e/support/global-setup.ts',
  fullyParallel: true,
  workers: 2,
  forbidOnly: Boolean(process.env.CI),
  timeout: 240_000,
  expect: { timeout: 30_000 },
  reporter: 'list',
  use: {
    launchOptions: { executablePath: chromiumPath },
    actionTimeout: 30_000,
    viewport: { width: 1360, height: 860 },
    // Far from UTC, so that a misread time would show.
    timezoneId: 'Asia/Kolkata',
    contextOptions: { reducedMotion: 'reduce' },
    screenshot: 'only-on-failure',
  },
});
