import { expect, test } from 'vitest';
import { runCli } from '../../support/outbox';
import { PASSWORD, testWeb } from '../../support/web';

test('a new role and a removal count from the next request, for a person and the tokens they made', async () => {
  const t = await testWeb();
  const owner = await t.person('admin', 'owner@example.com');
  const leaver = await t.person('admin', 'leaver@example.com');
  const mint = async (client, name) =>
    t.client({ authorization: `bearer ${(await client('POST /api/v1/tokens', { name, role: 'admin' })).body.token}` });
  const token = await mint(leaver, 'first');
  const clients = [leaver, token, await mint(token, 'made by the first')];
  const statuses = () => Promise.all(clients.map(async (client) => (await client('GET /api/v1/people')).status));

  expect(await statuses()).toEqual([200, 200, 200]);
  await owner('PUT /api/v1/people/Leaver%40example.com/role', { role: 'viewer' });
  expect(await statuses()).toEqual([403, 403, 403]);
  await owner('DELETE /api/v1/people/leaver@example.com');
  expect(await statuses()).toEqual([401, 401, 401]);

  expect(await t.sql(`SELECT actor, action, target FROM outdeck.audit WHERE actor_kind <> 'cli' ORDER BY id`)).toEqual([
    { actor: 'leaver@example.com', action: 'token.create', target: 'first' },
    { actor: 'first', action: 'token.create', target: 'made by the first' },
    { actor: 'owner@example.com', action: 'person.role', target: 'leaver@example.com' },
    { actor: 'owner@example.com', action: 'person.delete', target: 'leaver@example.com' },
  ]);
});

test('one admin always stays, even when all leave at once', async () => {
  const { access } = await testWeb();
  const emails = [1, 2, 3, 4].map((n) => `admin${n}@example.com`);
  for (const email of emails) await access.people.create({ email, role: 'admin' });
  const results = await Promise.allSettled(
    emails.map((email, n) =>
      n % 2 ? access.people.delete({ email }) : access.people.setRole({ email, role: 'viewer' }),
    ),
  );
  expect(results.flatMap(({ reason }) => reason?.message ?? [])).toEqual([
    expect.stringContaining('is the last admin'),
  ]);
  expect((await access.people.list()).items.filter(({ role }) => role === 'admin')).toHaveLength(1);
});

test('a token is stored as a hash, expires, and can be revoked', async () => {
  const t = await testWeb();
  const { token, id } = await t.json('token', 'create', '--name', 'ci', '--role', 'Operator');
  const twin = await t.access.tokens.create({ name: 'ci', role: 'viewer', expiresIn: '1 Hour' });
  const me = (secret) => t.client({ authorization: `Bearer ${secret}` })('GET /api/v1/me');
  expect((await me(token)).body).toMatchObject({ kind: 'token', name: 'ci', role: 'operator' });
  expect(JSON.stringify(await t.sql('SELECT * FROM outdeck.tokens, outdeck.audit'))).not.toContain(token.slice(8));

  await t.sql(`UPDATE outdeck.tokens SET expires_at = expires_at - interval '61 minutes'`);
  expect((await me(twin.token)).status).toBe(401);
  expect((await t.json('token', 'list')).items).toMatchObject([
    { expired: true, usedAt: null },
    { expired: false, usedAt: expect.any(String) },
  ]);

  await expect(t.access.tokens.revoke({ id: 'ci' })).rejects.toThrow('Several tokens are named "ci"');
  expect((await me(token)).status).toBe(200);
  await t.json('token', 'revoke', id);
  expect((await me(token)).body).toMatchObject({ code: 'UNAUTHORIZED' });
});

test('the user commands take a person from their first link to their removal', async () => {
  const t = await testWeb({ OUTDECK_URL: 'https://outdeck.example.com' });
  const email = 'operator@example.com';
  const { link } = await t.json('user', 'create', 'Operator@Example.com', '--role', 'viewer');
  expect(link).toMatch(/^https:\/\/outdeck\.example\.com\/sign-in\/link#\w{48}$/);
  await runCli(['user', 'password', email], t.env, { input: `${PASSWORD}\r\n` });
  await t.json('user', 'role', email, 'operator');
  expect((await t.client()('POST /api/auth/password', { email, password: PASSWORD })).status).toBe(200);
  expect((await t.cli('user', 'list')).stdout).toMatch(/operator@example\.com +operator +set +\d{4}-/);
  await t.json('user', 'delete', email, '--yes');
  expect((await t.access.people.list()).items).toEqual([]);

  expect(await t.cli('user', 'link', 'operator')).toMatchObject({
    exitCode: 2,
    stderr: 'error: "email" must be an e-mail address, such as admin@example.com.',
  });
});

test("resetting a person's password revokes the tokens they made, and nobody else's", async () => {
  const t = await testWeb();
  const service = await t.bearer('viewer');
  const resets = {
    'set@example.com': (email) => t.access.people.setPassword({ email, password: PASSWORD }),
    'linked@example.com': (email) => t.access.people.link({ email, resetPassword: true }),
  };
  for (const [email, reset] of Object.entries(resets)) {
    const browser = await t.person('admin', email);
    const { token } = (await browser('POST /api/v1/tokens', { name: email, role: 'admin' })).body;
    const status = async () => (await t.client({ authorization: `Bearer ${token}` })('GET /api/v1/me')).status;
    await browser('PUT /api/v1/me/password', { password: 'their own first password' });
    await t.access.people.link({ email });
    expect(await status()).toBe(200);
    expect((await reset(email)).revokedTokens).toEqual([email]);
    expect(await status()).toBe(401);
  }
  expect((await service('GET /api/v1/me')).status).toBe(200);
  expect(await t.sql(`SELECT target FROM outdeck.audit WHERE action = 'token.revoke' ORDER BY id`)).toEqual(
    Object.keys(resets).map((target) => ({ target })),
  );
});

test('a request whose body arrives after a reset makes no token', async () => {
  const t = await testWeb();
  const email = 'stolen@example.com';
  const browser = await t.person('admin', email);
  async function pull(body) {
    await t.access.people.setPassword({ email, password: PASSWORD });
    body.enqueue(Buffer.from(JSON.stringify({ name: 'late', role: 'admin' })));
    body.close();
  }
  const answer = await browser('POST /api/v1/tokens', new ReadableStream({ pull }, { highWaterMark: 0 }));
  expect(answer.status).toBe(401);
  expect((await t.access.tokens.list()).items).toEqual([]);
});
