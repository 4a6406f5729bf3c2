import { tmpdir } from 'node:os';
import { execa } from 'execa';
import { join } from 'shlex';
import { expect, inject, onTestFinished, test } from 'vitest';
import { testOutbox } from '../support/outbox';

const [ENTER, DOWN] = ['\r', '\x1b[B'];

/** Runs a command in a terminal that `script` makes, and gives a function that answers its question. */
async function ask(env, args, question) {
  const command = `stty cols 200 rows 24; exec ${join([process.execPath, inject('cli'), ...args])}`;
  const options = { env: { PATH: process.env.PATH, ...env }, extendEnv: false, cwd: tmpdir(), reject: false };
  const child = execa('script', ['--quiet', '--return', '--command', command, '/dev/null'], options);
  onTestFinished(() => void child.kill());
  let screen = '';
  child.stdout.on('data', (text) => {
    screen += text;
  });
  await expect.poll(() => screen).toContain(question);
  return async (keys) => {
    child.stdin.write(keys);
    return (await child).exitCode;
  };
}

// Other systems' `script` takes other options.
test.runIf(process.platform === 'linux')('a terminal asks first, and does only what was answered', async () => {
  const t = await testOutbox();
  await t.enqueueMany('orders', 2);
  const discard = (id) =>
    t.sql(`WITH moved AS (DELETE FROM outdeck.ready WHERE id = ${id} RETURNING id, queue, position)
      INSERT INTO outdeck.held (id, queue, position, hold) SELECT *, 'discarded' FROM moved`);
  await discard(1);

  const route = await ask(t.env, ['route', 'set', '*', 'analytics'], 'would take orders from its own queue');
  expect(await route(DOWN + ENTER)).toBe(0);
  expect(await t.sql('SELECT queue FROM outdeck.routes')).toEqual([{ queue: 'analytics' }]);

  const shorten = await ask(t.env, ['retention', 'set', '0s'], 'would delete 1 message');
  expect(await shorten(ENTER)).toBe(1);
  expect(await t.sql('SELECT FROM outdeck.retention WHERE keep_seconds > 0')).toHaveLength(1);

  const prune = await ask(t.env, ['prune', '--older-than', '0s'], 'Delete 1 message');
  await discard(2);
  expect(await prune('y')).toBe(0);
  expect(await t.sql('SELECT id FROM outdeck.messages')).toEqual([{ id: '2' }]);
});
