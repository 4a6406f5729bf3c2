import type { Job } from 'bullmq';
import { withInbox } from 'outdeck-sdk';
import { expect, test } from 'vitest';
import { testDatabase } from '../support/outbox';
import { testWeb } from '../support/web';
import { readFixture, restore } from '../upgrade/fixture';

const OUTBOX = '/outboxes/default';

/** The fields of each answer that an upgrade must leave as they were. In a list, they are those of each item. */
const lasting: Record<string, string> = {
  [`${OUTBOX}/messages?limit=100`]:
    'id eventId topic queue key tenant state cause outcome createdAt error size preview replayOf',
  [`${OUTBOX}/status`]: 'sent discarded scheduled',
  [`${OUTBOX}/queues`]: 'name sent discarded pause maxDepth',
  [`${OUTBOX}/runs`]: 'id action status query reason actor matched changed remaining',
  [`${OUTBOX}/routes`]: 'pattern queues options maxBytes',
  [`${OUTBOX}/retention`]: 'keepSeconds rules',
  [`${OUTBOX}/settings`]: 'maxPayloadBytes idempotencySeconds overdueSeconds completedJobSeconds',
  [`${OUTBOX}/attachments`]: 'table mode mapping handedOver',
  [`${OUTBOX}/audit`]: 'id at actor action target reason detail',
  '/people': 'email role hasPassword createdAt',
  '/tokens': 'name role hint expiresAt',
};

function lastingPart(answer, fields: string) {
  const pick = (record) => Object.fromEntries(fields.split(' ').map((field) => [field, record[field]]));
  return answer.items ? { items: answer.items.map(pick) } : pick(answer);
}

test('what 0.1.0 stored is whole after a restore and an upgrade, and its work goes on', async () => {
  const fixture = await readFixture();
  const { OUTDECK_SECRET, password, cookie, token } = fixture.secrets;
  const t = await testWeb({ DATABASE_URL: await testDatabase({ migrated: false }), OUTDECK_SECRET });
  await restore(fixture, t.env.DATABASE_URL, t.redis);
  expect((await t.cli('migrate')).exitCode).toBe(0);

  const script = t.client({ authorization: `Bearer ${token}` });
  async function api(method: string, path: string, input?: object) {
    const { status, body } = await script(`${method} /api/v1${path}`, input);
    expect(status, `${path}: ${JSON.stringify(body)}`).toBe(200);
    return body;
  }
  for (const [path, fields] of Object.entries(lasting)) {
    expect(await api('GET', path), path).toMatchObject(lastingPart(fixture.answers[path], fields));
  }

  // The session and the password still sign in, and the idempotency key and the inbox still know their events.
  expect((await t.client({ cookie })('GET /api/v1/me')).status).toBe(200);
  expect((await t.client()('POST /api/auth/password', { email: 'admin@example.com', password })).status).toBe(200);
  const [paid] = await t.jobs('emails');
  expect(`${await t.enqueue('order-paid', {}, { tenant: 'mugshop', idempotencyKey: 'once' })}-1`).toBe(paid.id);
  const [handled] = await t.queue('inbox').getCompleted();
  expect(await withInbox({ db: t.pool }, async () => 'ran again')(handled)).toEqual({ skipped: true });

  /** Each queue's jobs that have yet to run, in order, by the numbers in their names. */
  async function waiting(): Promise<Record<string, string>> {
    const { items } = await api('GET', `${OUTBOX}/queues`);
    const numbers = async ({ name }: { name: string }) => {
      const jobs: Job[] = await t.queue(name).getJobs(['waiting', 'prioritized'], 0, -1, true);
      return [name, jobs.map((job) => job.data.name.split('-').at(-1)).join(' ')];
    };
    return Object.fromEntries((await Promise.all(items.map(numbers))).filter(([, found]) => found));
  }

  // The first job of `unmarked` has run and is gone from BullMQ, so only the receipt keeps it from being sent again.
  const sentOnce = { analytics: '1', emails: '1', jobs: '6', urgent: '1', unmarked: '2' };
  const wereDue = { overdue: '1 2', retrying: '1', marked: '1 2', captured: '1 2' };
  t.cli('worker');
  await expect.poll(waiting).toEqual({ ...sentOnce, ...wereDue, history: '1', limited: '1 2' });

  const { paused, preview, purge } = fixture.runs;
  await api('POST', `${OUTBOX}/runs/${paused}/resume`, {});
  await api('POST', `${OUTBOX}/runs/${preview}/start`, {});
  await api('POST', `${OUTBOX}/messages/restore`, { undo: purge });
  await api('POST', `${OUTBOX}/messages/retry`, { q: 'cause:consumer' });
  await api('POST', `${OUTBOX}/messages/retry`, { q: 'topic:scheduled' });
  await api('POST', `${OUTBOX}/queues/paused/resume`, {});
  await api('PUT', `${OUTBOX}/queues/limited/limit`, { maxDepth: null });
  await t.enqueue('order-paid', { name: 'order-paid-2' });
  await t.sql(`INSERT INTO "Outbox" (topic, message) VALUES ('marked', '{"name": "marked-3"}');
    INSERT INTO outboxevent VALUES (gen_random_uuid(), 'captured', 'a', 'made', '{"name": "captured-3"}')`);

  await expect
    .poll(() => api('GET', `${OUTBOX}/status`))
    .toMatchObject({ pending: 0, stuck: 0, discarded: 0, sent: 41 });
  expect(await waiting()).toEqual({
    ...sentOnce,
    ...wereDue,
    analytics: '1 2',
    emails: '1 2',
    jobs: '6 3',
    marked: '1 2 3',
    captured: '1 2 3',
    history: '1 2 3 4',
    limited: '1 2 3 4',
    large: '1 2',
    paused: '1 2 3',
    scheduled: '1',
  });
  expect(await t.queue('jobs').getJobCounts('active', 'delayed', 'failed')).toEqual({
    active: 1,
    delayed: 1,
    failed: 0,
  });
});
