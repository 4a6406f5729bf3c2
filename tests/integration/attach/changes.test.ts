import { call } from '@orpc/server';
import { expect, test } from 'vitest';
import { inFormWords } from '@/components/attach/labels';
import { attachments } from '@/lib/operations/attachments';
import { handOverAll } from '@/lib/operations/attachments/hand-over';
import { attach, attachedFindings, debeziumTable, shopRows, shopTable } from '../../support/attach';
import { testOutbox } from '../../support/outbox';

const api = (t, name, input) => call(attachments[name], { outbox: 'default', ...input }, t.as());
const handOver = async (t) => (await handOverAll(t.outbox)).rows;

test('a mapping changes only where asked, and a change of marker counts its rows and needs consent', async () => {
  const t = await testOutbox();
  await t.sql(shopTable);
  const { mapping, version } = await attach(t, 'Outbox');
  await shopRows(t, 3);
  await handOver(t);
  await t.sql(`ALTER TABLE "Outbox" ADD delivered boolean NOT NULL DEFAULT false, ADD payload jsonb, ADD key text,
    ADD send_at timestamptz, ADD job_name text`);
  const change = (choices, rest) =>
    api(t, 'cutOver', { table: 'Outbox', reset: true, choices, oldRelayStopped: true, ...rest });

  const jobOptions = { attempts: 5 };
  expect(await change({ jobOptions }, { version })).toMatchObject({
    mapping: { ...mapping, jobOptions },
    markerChange: null,
  });
  expect(await handOver(t)).toBe(0);
  await expect(change({}, { version })).rejects.toThrow('Someone else has just changed');
  await expect(api(t, 'detach', { table: 'Outbox', version })).rejects.toThrow('Someone else has just changed');

  await t.sql(`INSERT INTO "Outbox" (topic, message, delivered) VALUES ('orders', '4', true)`);
  const effect = 'resends 3 rows already sent, and leaves 1 row unsent for good';
  await expect(change({ sentColumn: 'delivered' })).rejects.toThrow(effect);
  const unasked = await t.cli('attach', 'Outbox', '--sent-column', 'delivered', '--yes');
  expect(unasked.stderr).toMatch(new RegExp(`${effect}.*--change-marker`));
  await change({ sentColumn: 'delivered' }, { changeMarker: true });
  expect(await handOver(t)).toBe(3);
  expect((await change({})).mapping.marker.column).toBe('delivered');

  await t.sql('ALTER TABLE "Outbox" RENAME delivered TO gone_out');
  await expect(change({})).rejects.toThrow('The sent marker delivered is gone');
  expect((await change({ sentColumn: 'gone_out' })).markerChange).toBeNull();
});

test('only a table without a marker is cut over while its relay runs', async () => {
  const t = await testOutbox();
  await t.pool.query(`${shopTable}; ${debeziumTable}`);
  const running = { choices: { from: 'now' }, oldRelayRunning: true };
  await expect(api(t, 'cutOver', { table: 'Outbox', ...running })).rejects.toThrow('Stop the old relay first');
  expect((await t.cli('attach', 'outboxevent', '--from', 'now')).stderr).toContain('The old relay is still running');
  await api(t, 'cutOver', { table: 'outboxevent', ...running });
  expect((await t.cli('detach', 'outboxevent')).stderr).toContain('The old relay is running again');

  await t.pool.query(`ALTER TABLE outboxevent RENAME TO archive; CREATE TABLE outboxevent (LIKE archive)`);
  expect(await attachedFindings(t)).toMatchObject([{ message: expect.stringContaining('not captured') }]);
});

test.each(['id uuid DEFAULT gen_random_uuid(), PRIMARY KEY (id, part)', 'id int'])(
  'a captured row (%s) that moves between partitions is not sent again, and one that is inserted anew is',
  async (id) => {
    const t = await testOutbox();
    await t.pool.query(`CREATE TABLE outbox (${id}, part int DEFAULT 1, topic text DEFAULT 'q', payload jsonb) PARTITION BY LIST (part);
      CREATE TABLE one PARTITION OF outbox FOR VALUES IN (1)`);
    await attach(t, 'outbox', { from: 'now' });
    await t.pool.query(`CREATE TABLE two PARTITION OF outbox FOR VALUES IN (2);
      INSERT INTO outbox (payload) VALUES ('1'), ('2'); INSERT INTO one (payload) VALUES ('3');
      UPDATE outbox SET part = 2;
      INSERT INTO outbox (payload) VALUES ('4');
      CREATE TEMP TABLE kept ON COMMIT DROP AS SELECT * FROM outbox WHERE payload = '1';
      DELETE FROM outbox WHERE payload = '1'; INSERT INTO outbox SELECT * FROM kept;
      WITH old AS (DELETE FROM outbox WHERE payload = '2' RETURNING 1) INSERT INTO outbox (payload) SELECT '5' FROM old`);
    await handOver(t);
    const sent = await t.sql('SELECT payload::int FROM outdeck.messages ORDER BY id');
    expect(sent.map(({ payload }) => payload)).toEqual([1, 2, 3, 4, 1, 5]);

    await t.sql('ALTER TABLE two DISABLE TRIGGER outdeck_capture');
    expect(await attachedFindings(t)).toMatchObject([{ message: expect.stringContaining('not captured') }]);
    await api(t, 'detach', { table: 'outbox' });
    expect(await t.sql(`SELECT FROM pg_trigger WHERE tgname LIKE 'outdeck_capture%'`)).toEqual([]);
  },
);

test("the form's advice names its fields, and no flag", async () => {
  const t = await testOutbox();
  await t.sql(`CREATE TABLE outbox (topic text, payload jsonb, n int, created_at timestamp NOT NULL,
    status text CHECK (status IN ('pending', 'sent', 'failed'))) PARTITION BY LIST (n)`);
  const preview = (choices) => api(t, 'preview', { table: 'outbox', choices });
  const { notes, obstacles } = await preview({ orderColumn: 'none' });
  const mistakes = [{ keyColumn: 'nope' }, { idColumn: 'n' }, { sentColumn: 'created_at' }, { sentValue: 'pending' }];
  const errors = await Promise.all(mistakes.map((choices) => preview(choices).catch(({ message }) => message)));
  const advice = [...notes, ...obstacles, ...errors].map(inFormWords).join('\n');
  expect(advice).not.toMatch(/--|\bpass\b/i);
  for (const words of ['set “Order”.', 'set “Zone of its times” to Asia/Kolkata', 'Set “Key” to one of: topic'])
    expect(advice).toContain(words);
});
