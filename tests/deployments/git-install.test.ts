import { test } from 'vitest';
import { checkout, expectWorkingInstall } from '../support/installed';

test(
  'installed from a git URL, the last commit relays an event, serves the console and runs the demo',
  { timeout: 540_000 },
  () => expectWorkingInstall(async () => `git+file://${checkout}`),
);
