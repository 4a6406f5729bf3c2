import { test } from 'vitest';
import { checkout, expectWorkingInstall } from '../support/installed';

test(
  'installed from its tarball, Outdeck relays an event, serves the console and runs the demo',
  { timeout: 400_000 },
  () =>
    expectWorkingInstall(async (directory, run) => {
      const { stdout } = await run`npm pack ${checkout} --pack-destination ${directory}`;
      return `./${stdout.split('\n').at(-1)}`;
    }),
);
