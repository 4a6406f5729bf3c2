import { expect, test } from 'vitest';
import { actionRig, UNROUTED } from './rig';

test('commands ask first, and finish their work with no worker alive', async () => {
  const t = await actionRig();
  await t.enqueueMany(UNROUTED, 5_500, { keys: 10 });
  await t.drain();
  await t.route(UNROUTED, ['invoices']);

  const [unconfirmed, unselected, dry] = await Promise.all([
    t.cli('retry', '--query', 'state:stuck'),
    t.cli('purge', '--yes'),
    t.cli('retry', '--query', 'state:stuck', '--dry-run'),
  ]);
  expect([unconfirmed.exitCode, unselected.exitCode, dry.exitCode]).toEqual([2, 2, 0]);
  expect(unconfirmed.stderr).toContain('pass --yes');
  expect(dry.stdout).toContain('5,500 messages will be retried.');
  expect(await t.places()).toEqual({ failed: 10, blocked: 5_490 });

  const run = await t.json('retry', '--query', 'cause:failed', '--rate', '20,000', '--yes');
  expect(run).toMatchObject({ status: 'done', changed: 10 });
  expect(await t.places()).toEqual({ ready: 5_500 });

  const purge = await t.cli('purge', '--ids', '1,2', '--yes');
  const [, undo] = /outdeck restore --undo (\d+)/.exec(purge.stdout);
  expect(await t.json('run', 'show', undo)).toMatchObject({ reason: 'No reason given (command line)' });
  expect(await t.json('restore', '--undo', undo, '--yes')).toMatchObject({ changed: 2 });
  expect(await t.json('edit', '3', '--payload', '{"n": 0}', '--yes')).toMatchObject({ edited: true });
  expect(await t.json('redirect', '--ids', '3', '--queue', 'rescue', '--yes')).toMatchObject({ changed: 1 });
  expect(await t.json('drain')).toMatchObject({ sent: 5_500 });
  expect(await t.numbers('rescue')).toEqual([0]);

  const canary = await t.json('replay', '--query', 'key:k1', '--canary', '5', '--yes');
  expect(canary).toMatchObject({ status: 'canary', changed: 5 });
  expect(await t.json('run', 'resume', canary.id)).toMatchObject({ status: 'done', changed: 550 });
});
