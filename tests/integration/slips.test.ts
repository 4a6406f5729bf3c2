import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { call } from '@orpc/server';
import { expect, onTestFinished, test } from 'vitest';
import { list } from '@/lib/operations/messages/reads';
import { queues } from '@/lib/operations/queues';
import { runCli } from '../support/outbox';
import { scratchDirectory } from '../support/scratch';
import { actionRig } from './actions/rig';

const outbox = 'default';
const refusal = (text) => ({ exitCode: 2, stderr: expect.stringContaining(text) });

function folder() {
  const directory = scratchDirectory('slips');
  onTestFinished(() => rm(directory, { recursive: true }));
  return directory;
}

test('a command whose slip would delete more than was meant is refused', async () => {
  const t = await actionRig();
  await t.enqueueMany('email', 2);
  const results = await Promise.all([
    t.cli('purge', '--ids', '1', '--yes', '--reason', '--dry-run'),
    t.cli('purge', '--query', 'state:stuck', '-q', 'queue:email', '--yes'),
    t.cli('purge', '--query', '-queue:Email', '--yes'),
    t.cli('purge', '1', '--yes'),
    t.cli('prune', '--older-than', '1M'),
    t.cli('retention', 'set', '1M'),
  ]);
  expect(results).toMatchObject(
    [
      '--reason needs a value',
      '--query is given twice',
      'Did you mean email?',
      'Select with --query or --ids',
      '--older-than: "1M" is ambiguous',
      'write m for minutes',
    ].map(refusal),
  );
  expect([await t.places(), await t.sql('SELECT * FROM outdeck.audit')]).toEqual([{ ready: 2 }, []]);
});

test('a query that finds nothing through a slip gets a hint', async () => {
  const t = await actionRig();
  await t.enqueue('email');
  const hints = async (q) => (await call(list, { outbox, q }, t.as())).hints?.join();
  for (const q of ['stuck', 'Stuck', 'state=stuck', "'state:stuck'"])
    expect(await hints(q)).toMatch(/mean state:stuck/);
  for (const q of ['queue:Email', 'queue:emial', 'topic:emails'])
    expect(await hints(q)).toMatch(/Did you mean email\?/);
  expect(await hints('state:stuck or state:sent')).toMatch(/Every term must hold/);
  expect(await hints('after:1h before:2h')).toMatch(/period is empty/);
  for (const q of ['state:stuck queue:email', 'queue:ledger', '93', 'key:stuck', 'after:2h before:1h', 'before:1H30M'])
    expect(await hints(q)).toBeUndefined();
  await expect(hints('after:1M')).rejects.toThrow('ambiguous');
  expect(await t.cli('count', '--query', 'stuck')).toMatchObject({
    stdout: '0',
    stderr: expect.stringMatching(/state:stuck/),
  });
});

test('a mistyped queue is refused or warned of, and a list of queues may have commas', async () => {
  const t = await actionRig();
  await t.enqueue('email');
  const control = (verb, input) => call(queues[verb], { outbox, ...input }, t.as());
  for (const attempt of [
    () => control('pause', { queue: 'Email' }),
    () => control('limit', { queue: 'EMAIL', maxDepth: 5 }),
    () => t.act('redirect', { q: '*', queue: 'Email' }),
  ])
    await expect(attempt()).rejects.toThrow('Did you mean email? Nothing was changed.');
  const warning = expect.stringContaining('Did you mean email?');
  expect(await control('limit', { queue: 'emial', maxDepth: 5 })).toMatchObject({ warning });
  expect(await control('resume', { queue: 'emial' })).toMatchObject({ wasPaused: false, warning });
  expect(await t.act('redirect', { q: '*', queue: 'emial', dryRun: true })).toMatchObject({ warnings: [warning] });
  expect(await control('pause', { queue: ' email ' })).toEqual({ queue: 'email', until: null });
  expect((await t.json('route', 'set', 'order', 'a,b,', 'c')).queues).toEqual(['a', 'b', 'c']);
});

test('while Redis is down, a preview says what it will skip, and the command does not exit with 0', async () => {
  const t = await actionRig();
  await t.failInConsumer('email', 1);
  expect((await t.act('retry', { q: '*', dryRun: true })).warnings).toEqual([]);
  await t.redisServer.stop('SIGKILL');
  expect((await t.act('retry', { q: '*', dryRun: true })).warnings).toEqual([expect.stringContaining('are skipped')]);
  await expect(t.act('edit', { id: '1', payload: '{}', dryRun: true })).rejects.toThrow('needs Redis');
  const results = await Promise.all(['1', '999'].map((id) => t.cli('retry', '--ids', id, '--yes')));
  expect(results.map(({ exitCode }) => exitCode)).toEqual([3, 1]);
});

test('a command without REDIS_URL reports no outage of Redis', async () => {
  const t = await actionRig();
  const { stdout } = await runCli(['status', '--json'], { DATABASE_URL: t.env.DATABASE_URL });
  expect(JSON.parse(stdout).findings.map(({ code }) => code)).toEqual(['no-worker', 'redis-unchecked']);
});

test.each([
  ['.env', '# Mine\r\nset DATABASE_URL=postgresql://db/shop', 'Line 2 of .env'],
  ['.env', 'database_url=postgresql://db/shop', 'Line 1 of .env'],
  ['.env.txt', 'DATABASE_URL=postgresql://db/shop', 'Rename it to .env'],
])('a DATABASE_URL that %s does not set is pointed at', async (name, text, hint) => {
  const cwd = folder();
  await writeFile(join(cwd, name), text);
  expect(await runCli(['status'], {}, { cwd })).toMatchObject(refusal(hint));
});

test('a payload may come from a file that PowerShell wrote', async () => {
  const t = await actionRig();
  await t.enqueue('email');
  await t.json('pause', 'email');
  await t.drain();
  const file = join(folder(), 'payload.json');
  await writeFile(file, '\ufeff{"n":"é"}\r\n', 'utf16le');
  await t.json('edit', '1', '--file', file, '--yes');
  expect(await t.sql('SELECT payload FROM outdeck.messages')).toEqual([{ payload: '{"n":"é"}' }]);
});
