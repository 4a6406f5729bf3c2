import { expect, test } from 'vitest';
import { setupLinkPath } from '@/lib/operations/people/create';
import { PASSWORD, testWeb } from '../../support/web';

const email = 'operator@example.com';
const secretOf = (path) => path.split('#')[1];

test('a password signs in however the address is typed, and signing out ends the session', async () => {
  const t = await testWeb();
  await t.access.people.create({ email, role: 'operator', password: PASSWORD });
  const browser = t.client();
  const wrong = await browser('POST /api/auth/password', { email, password: 'not the password' });
  const unknown = await browser('POST /api/auth/password', { email: 'nobody@example.com', password: PASSWORD });
  expect([wrong.status, wrong.body]).toEqual([401, unknown.body]);

  const signedIn = await browser('POST /api/auth/password', { email: ' Operator@Example.com ', password: PASSWORD });
  const [cookie] = signedIn.headers.getSetCookie();
  expect(cookie).toMatch(/HttpOnly; SameSite=Lax/);
  expect(signedIn.body).toEqual({});
  expect((await browser('GET /api/v1/me')).body).toEqual({
    kind: 'person',
    name: email,
    role: 'operator',
    hasPassword: true,
  });
  expect((await t.access.people.list()).items[0].signedInAt).not.toBeNull();

  await browser('POST /api/auth/sign-out');
  expect((await t.client({ cookie: cookie.split(';')[0] })('GET /api/v1/me')).status).toBe(401);

  const behindProxy = t.client({ 'x-forwarded-proto': 'https' });
  const secure = await behindProxy('POST /api/auth/password', { email, password: PASSWORD });
  expect(secure.headers.get('set-cookie')).toMatch(/^__Secure-.*; Secure/);
  expect((await behindProxy('GET /api/v1/me')).status).toBe(200);

  for (const path of ['sign-up/email', 'sign-in/email', 'update-user'])
    expect((await browser(`POST /api/auth/${path}`, { email, password: PASSWORD, name: 'x' })).status).toBe(404);
});

test('a link works once, for a day, and is not stored', async () => {
  const t = await testWeb();
  await t.access.people.create({ email, role: 'operator' });
  const secret = secretOf((await t.access.people.link({ email })).path);
  expect(JSON.stringify(await t.sql('SELECT * FROM outdeck.sign_in_links'))).not.toContain(secret);
  const tries = await Promise.all([1, 2, 3].map(() => t.client()('POST /api/auth/link', { secret })));
  expect(tries.map(({ status }) => status).sort()).toEqual([200, 401, 401]);

  const late = secretOf((await t.access.people.link({ email })).path);
  await t.sql(`UPDATE outdeck.sign_in_links SET expires_at = expires_at - interval '24 hours 1 second'`);
  expect((await t.client()('POST /api/auth/link', { secret: late })).status).toBe(401);
});

test('a set-up link makes the first admin and no second', async () => {
  const t = await testWeb();
  const [first, second] = [await setupLinkPath(t.fleet.home), await setupLinkPath(t.fleet.home)].map(secretOf);
  const browser = t.client();
  const setUp = (secret, email) => browser('POST /api/auth/setup', { secret, email, password: PASSWORD });
  expect((await setUp('guess', email)).status).toBe(401);
  expect((await browser('POST /api/auth/link', { secret: first })).status).toBe(401);
  expect((await setUp(first, 'admin@example.com')).status).toBe(200);
  expect((await browser('GET /api/v1/me')).body.role).toBe('admin');
  expect((await setUp(second, email)).status).toBe(401);
  expect(await setupLinkPath(t.fleet.home)).toBeUndefined();
});

test('guesses at an account are throttled, in parallel and from any address, until the window ends', async () => {
  const t = await testWeb();
  await t.access.people.create({ email, role: 'operator', password: PASSWORD });
  const attempt = (password, n) =>
    t.client({ 'x-forwarded-for': `192.0.2.${n}` })('POST /api/auth/password', { email, password });
  const guesses = await Promise.all(Array.from({ length: 14 }, (_, n) => attempt(`guess ${n}`, n)));
  expect(guesses.filter(({ status }) => status === 401)).toHaveLength(10);
  const locked = await attempt(PASSWORD, 99);
  expect([locked.status, locked.body.code]).toEqual([429, 'TOO_MANY_REQUESTS']);
  expect(Number(locked.headers.get('retry-after'))).toBeGreaterThan(600);

  await t.sql(`UPDATE outdeck.sign_in_attempts SET expires_at = now() - interval '1 s'`);
  expect((await attempt(PASSWORD, 99)).status).toBe(200);
});

test("a stranger's guesses do not lock a person out of their own browser, which has its own count", async () => {
  const t = await testWeb();
  const [own, colleagues] = [await t.person('operator'), await t.person('viewer')];
  await t.access.people.setPassword({ email, password: PASSWORD });
  const attempt = async (browser, password) => (await browser('POST /api/auth/password', { email, password })).status;
  expect(await attempt(t.client(), 'guess')).toBe(401);
  await t.sql('UPDATE outdeck.sign_in_attempts SET attempts = 30');

  expect([await attempt(colleagues, PASSWORD), await attempt(own, PASSWORD)]).toEqual([429, 200]);
  expect(await attempt(t.client(), PASSWORD)).toBe(429);
  await own('POST /api/auth/sign-out');
  const guesses = await Promise.all(Array.from({ length: 12 }, (_, n) => attempt(own, `guess ${n}`)));
  expect(guesses.filter((status) => status === 401)).toHaveLength(10);
});

test('an address is throttled across accounts, and is read past trusted proxies only', async () => {
  const t = await testWeb({ OUTDECK_TRUSTED_PROXIES: '10.0.0.0/8' });
  const guess = async (chain, n) =>
    (
      await t.client({ 'x-forwarded-for': chain })('POST /api/auth/password', {
        email: `user${n}@example.com`,
        password: 'x',
      })
    ).status;
  expect(await guess('192.0.2.1, 10.0.0.1', 1)).toBe(401);
  await t.sql(`UPDATE outdeck.sign_in_attempts SET attempts = 29 WHERE subject = 'address:192.0.2.1'`);
  expect(await guess('192.0.2.1, 10.0.0.2', 2)).toBe(401);
  expect(await guess('198.51.100.7, 192.0.2.1, 10.0.0.1', 3)).toBe(429);
  expect(await guess('192.0.2.2, 10.0.0.1', 4)).toBe(401);
});

test('changing your password needs the current one and ends your other sessions', async () => {
  const t = await testWeb();
  const browser = await t.person('operator');
  expect((await browser('PUT /api/v1/me/password', { password: 'short' })).body.message).toBe(
    '"password" must have at least 12 characters.',
  );
  expect((await browser('PUT /api/v1/me/password', { password: PASSWORD })).status).toBe(200);

  const elsewhere = t.client();
  expect((await elsewhere('POST /api/auth/password', { email, password: PASSWORD })).status).toBe(200);
  const password = 'another long password';
  expect((await browser('PUT /api/v1/me/password', { password })).body.message).toBe('The current password is wrong.');
  expect((await browser('PUT /api/v1/me/password', { password, currentPassword: PASSWORD })).status).toBe(200);
  expect([(await browser('GET /api/v1/me')).status, (await elsewhere('GET /api/v1/me')).status]).toEqual([200, 401]);
  expect((await elsewhere('POST /api/auth/password', { email, password })).status).toBe(200);

  await t.access.people.link({ email, resetPassword: true });
  expect((await browser('GET /api/v1/me')).status).toBe(401);
  expect((await browser('POST /api/auth/password', { email, password })).status).toBe(401);
});

test('requests from other sites are refused', async () => {
  const t = await testWeb({ OUTDECK_URL: 'https://outdeck.example.com/' });
  const browser = await t.person('admin');
  const status = async (headers, line = 'POST /api/v1/tokens') =>
    (await browser(line, { name: 'ci', role: 'viewer' }, headers)).status;
  for (const headers of [
    { origin: 'https://other.example.com' },
    { origin: 'http://127.0.0.1:4000' },
    { origin: 'null' },
    { 'sec-fetch-site': 'same-site' },
    { 'sec-fetch-site': 'cross-site', 'sec-fetch-mode': 'navigate' },
  ]) {
    for (const line of ['POST /api/v1/tokens', 'POST /api/rpc/tokens/create', 'POST /api/auth/sign-out'])
      expect(await status(headers, line)).toBe(403);
  }
  expect(await status({ origin: 'http://127.0.0.1:3000' })).toBe(200);
  expect(await status({ origin: 'http://localhost:3000', host: 'localhost:3000' })).toBe(200);
  expect(await status({ origin: 'https://outdeck.example.com' })).toBe(200);
});
