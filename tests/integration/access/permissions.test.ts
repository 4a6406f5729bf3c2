import { expect, test } from 'vitest';
import { hasRole, roles } from '@/lib/domain/actors';
import { operations, testWeb } from '../../support/web';

/** Every operation that changes something and is open to less than an admin. A new one must be listed on purpose. */
const changesBelowAdmin = {
  viewer: ['people.changePassword'],
  operator: [
    ...[
      'demo.cancel',
      'demo.experiment',
      'demo.intervene',
      'demo.place',
      'demo.seed',
      'demo.setOutage',
      'demo.setTraffic',
    ],
    ...['messages.purge', 'messages.redirect', 'messages.replay', 'messages.restore', 'messages.retry'],
    ...['queues.limit', 'queues.pause', 'queues.resume', 'queues.set', 'relay.confirmMove', 'relay.drain'],
    ...['runs.cancel', 'runs.pause', 'runs.resume', 'runs.start'],
  ],
};

test('every operation declares a role, and only the listed ones change anything for less than an admin', () => {
  expect(operations.filter(({ role, route }) => !roles.includes(role) || !route.path)).toEqual([]);
  for (const [role, names] of Object.entries(changesBelowAdmin)) {
    const changes = operations.filter((operation) => operation.role === role && operation.route.method !== 'GET');
    expect(
      changes.map(({ name }) => name).filter((name) => !names.includes(name)),
      role,
    ).toEqual([]);
  }
});

test('every operation refuses strangers and lesser roles, over both protocols, by cookie and by token', async () => {
  const t = await testWeb();
  const callers = [{ client: t.client() }];
  for (const role of roles)
    callers.push({ role, client: await t.person(role) }, { role, client: await t.bearer(role) });

  for (const operation of operations) {
    // No outbox, person or token has this name, so that a call that is let in changes nothing.
    const path = operation.route.path.replace(/\{[^}]+\}/g, 'none');
    for (const line of [
      `${operation.route.method} /api/v1${path}`,
      `POST /api/rpc/${operation.name.replaceAll('.', '/')}`,
    ]) {
      const outcomes = await Promise.all(
        callers.map(async ({ client }) => {
          const { status } = await client(line);
          return [401, 403].includes(status) || status >= 500 ? status : 'let in';
        }),
      );
      const expected = callers.map((caller) =>
        caller.role ? (hasRole(caller, operation.role) ? 'let in' : 403) : 401,
      );
      expect(outcomes, line).toEqual(expected);
    }
  }
});
