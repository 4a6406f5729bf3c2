import { defineConfig } from '@playwright/test';
import which from 'which';

/** The machine's own browser if it has one; otherwise the one that `npx playwright install chromium` fetches. */
const executablePath =
  process.env.OUTDECK_TEST_CHROMIUM ??
  ['chromium', 'chromium-browser', 'google-chrome'].map((name) => which.sync(name, { nothrow: true })).find(Boolean);

export default defineConfig({
  testDir: 'tests/e2e',
  globalSetup: './tests/e2e/support/global-setup.ts',
  fullyParallel: true,
  workers: 2,
  forbidOnly: Boolean(process.env.CI),
  timeout: 240_000,
  expect: { timeout: 45_000 },
  reporter: 'list',
  use: {
    launchOptions: { executablePath },
    actionTimeout: 45_000,
    viewport: { width: 1360, height: 860 },
    // Far from UTC, so that a misread time would show.
    timezoneId: 'Asia/Kolkata',
    contextOptions: { reducedMotion: 'reduce' },
    screenshot: 'only-on-failure',
  },
});
