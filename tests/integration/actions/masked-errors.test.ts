import { call } from '@orpc/server';
import { expect, test } from 'vitest';
import { router } from '@/lib/operations/router';
import { driveRun } from '@/lib/operations/runs/drive';
import { actionRig } from './rig';

const SECRET = 'ana@example.org';

async function maskedRig() {
  const t = await actionRig({ env: { OUTDECK_MASK: 'email' } });
  const read = async (operation, role, input = {}) =>
    JSON.stringify(await call(operation, { outbox: 'default', ...input }, t.as(role)));
  await t.sql(`CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'No ${SECRET}'; END $$`);
  return { ...t, read };
}

test('only an admin sees the error that paused a run', async () => {
  const t = await maskedRig();
  await t.enqueue('mail', { email: SECRET });
  const { id } = await t.act('purge', { q: 'queue:mail', reason: 'test', dryRun: true }, 'operator');
  await t.sql(`
    CREATE TRIGGER refuse BEFORE DELETE ON outdeck.ready FOR EACH ROW EXECUTE FUNCTION refuse();
    UPDATE outdeck.runs SET status = 'running', started_at = now()`);
  await driveRun(t.outbox, id, 10_000);

  expect(await t.read(router.runs.get, 'admin', { id })).toContain(SECRET);
  expect(await t.read(router.runs.get, 'operator', { id })).toContain('"It paused on an error."');
  for (const list of [router.runs.list, router.audit.list]) expect(await t.read(list, 'viewer')).not.toContain(SECRET);
  expect(await t.read(router.audit.list, 'viewer', { search: SECRET })).not.toContain('run.pause');
  expect(await t.read(router.audit.list, 'admin', { search: SECRET })).toContain(SECRET);
  await expect(t.run('resume', { id, status: 'running' }, 'operator')).rejects.toThrow(/on an error\.$/);

  // This erasure's value is also the first word of the note.
  await t.sql('DROP TRIGGER refuse ON outdeck.ready');
  await t.enqueue('other', { country: 'IT' });
  const erasure = await t.act('erase', { q: 'payload.country:IT' });
  expect(await driveRun(t.outbox, erasure.id, 20_000)).toMatchObject({ status: 'done' });
  for (const list of [router.runs.list, router.audit.list]) expect(await t.read(list, 'viewer')).not.toContain(SECRET);
});

test("only an admin sees the error of an attached table's hand-over", async () => {
  const t = await maskedRig();
  await t.sql('CREATE TABLE outbox (id serial PRIMARY KEY, topic text NOT NULL, payload jsonb, sent_at timestamptz)');
  await t.read(router.attachments.cutOver, 'admin', { table: 'outbox', oldRelayStopped: true });
  await t.sql(`
    INSERT INTO outbox (topic, payload) VALUES ('mail', '{"email": "${SECRET}"}');
    CREATE TRIGGER refuse BEFORE UPDATE ON outbox FOR EACH ROW EXECUTE FUNCTION refuse()`);
  await t.drain().catch(() => {});

  expect(await t.read(router.attachments.list, 'admin')).toContain(SECRET);
  for (const operation of [router.attachments.list, router.health.status]) {
    const shown = await t.read(operation, 'viewer');
    expect(shown).toContain('Handing over fails');
    expect(shown).not.toContain(SECRET);
  }
});
