import which from 'which';

/** The machine's own browser. Without one, Playwright uses the one that `npx playwright install chromium` fetches. */
export const chromiumPath =
  process.env.OUTDECK_TEST_CHROMIUM ??
  ['chromium', 'chromium-browser', 'google-chrome'].map((name) => which.sync(name, { nothrow: true })).find(Boolean);
