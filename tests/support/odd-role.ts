import { createRouterClient } from '@orpc/server';
import { UnrecoverableError } from 'bullmq';
import pg from 'pg';
import sql from 'sql-template-tag';
import { expect } from 'vitest';
import { router } from '@/lib/operations/router';
import { runCli } from './outbox';

const ODD_SETTINGS = {
  DateStyle: 'SQL, DMY',
  IntervalStyle: 'sql_standard',
  bytea_output: 'escape',
  extra_float_digits: '-10',
  search_path: '',
  array_nulls: 'off',
  standard_conforming_strings: 'off',
  default_transaction_isolation: 'serializable',
};

/** Gives every later connection to a database the settings that a role can have and drivers do not expect. */
export async function withOddSettings(url) {
  const client = new pg.Client(url);
  await client.connect();
  for (const [name, value] of Object.entries(ODD_SETTINGS))
    await client.query(`ALTER ROLE CURRENT_USER IN DATABASE ${client.database} SET ${name} = '${value}'`);
  await client.end();
  return url;
}

export async function expectStockValues(db) {
  const values = sql`
    SELECT timestamptz '2030-02-01 00:00+00' AS moment, 1 / 3::float8 AS third, 'a\\b' AS backslash, ${[null]}::text[] AS list,
           json_build_array(interval '1 day', 'a'::bytea) AS json, current_setting('transaction_isolation') AS isolation`;
  const stock = {
    moment: new Date('2030-02-01'),
    third: 1 / 3,
    backslash: 'a\\b',
    list: [null],
    json: ['1 day', '\\x61'],
    isolation: 'read committed',
  };
  const reads = [1, 2, 3, 4].flatMap(() => [db.query(values), db.transaction((tx) => tx.query(values))]);
  for (const rows of await Promise.all(reads)) expect(rows).toEqual([stock]);
  const inSnapshot = await db.session(async (tx) => {
    await tx.script('BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY');
    return tx.query(values).finally(() => tx.script('COMMIT'));
  });
  expect(inSnapshot).toEqual([{ ...stock, isolation: 'repeatable read' }]);
}

/** Relays two events with a real worker, of which the consumer fails one, and reads them back. Gives the failure's text. */
export async function expectRelayed(t) {
  const startedAt = Date.now();
  const outbox = 'default';
  const client = createRouterClient(router, t.as());
  await t.enqueue('café', { name: 'Zoë' }, { key: 'ü' });
  await t.enqueue('café', { fail: true });
  const received = [];
  t.consume('café', ({ data }) => {
    if (data.fail) throw new UnrecoverableError('é costs 5 € 💥');
    received.push(data);
  });
  const worker = runCli(['worker'], t.env);
  const stuck = async () => (await client.messages.list({ outbox, q: 'state:stuck' })).items;
  await expect.poll(stuck).toHaveLength(1);
  expect(received).toContainEqual({ name: 'Zoë' });
  const [failed] = await stuck();
  expect(Date.parse(failed.createdAt)).toBeGreaterThanOrEqual(startedAt);
  expect(await client.health.status({ outbox })).toMatchObject({ stuck: 1, pending: 0 });
  expect((await client.messages.list({ outbox, q: 'payload.name:Zoë' })).items).toHaveLength(1);
  await client.tokens.create({ name: 'Zoë', role: 'viewer', expiresIn: '40d' });
  const [token] = (await client.tokens.list()).items;
  expect(Math.round((Date.parse(token.expiresAt) - startedAt) / 86_400_000)).toBe(40);
  worker.kill('SIGTERM');
  expect((await worker).stderr).not.toMatch(/"level":"error"/);
  return JSON.stringify(failed);
}
