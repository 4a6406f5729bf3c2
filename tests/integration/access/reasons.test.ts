import { call } from '@orpc/server';
import { expect, test } from 'vitest';
import { router } from '@/lib/operations/router';
import { testOutbox } from '../../support/outbox';

test('each change to people, tokens and attached tables keeps its reason in the audit log', async () => {
  const t = await testOutbox();
  await t.sql('CREATE TABLE events (id serial PRIMARY KEY, topic text, payload jsonb, sent_at timestamptz)');
  const { people, tokens, attachments } = router;
  const email = 'reader@example.com';
  const table = { outbox: 'default', table: 'events' };
  const changes = {
    'person.create': [people.create, { email, role: 'viewer' }],
    'person.role': [people.setRole, { email, role: 'operator' }],
    'person.password': [people.setPassword, { email, password: 'a long enough password' }],
    'person.link': [people.link, { email }],
    'person.delete': [people.delete, { email }],
    'token.create': [tokens.create, { name: 'metrics', role: 'viewer' }],
    'token.revoke': [tokens.revoke, { id: 'metrics' }],
    'attachment.observe': [attachments.observe, table],
    'attachment.attach': [attachments.cutOver, { ...table, oldRelayStopped: true }],
    'attachment.detach': [attachments.detach, table],
  };
  for (const [action, [operation, input]] of Object.entries(changes))
    await call(operation, { ...input, reason: `why ${action}` }, t.as());
  expect(await t.sql('SELECT action, reason FROM outdeck.audit ORDER BY id')).toEqual(
    Object.keys(changes).map((action) => ({ action, reason: `why ${action}` })),
  );
});
