import { once } from 'node:events';
import { createServer } from 'node:http';
import Provider from 'oidc-provider';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ORIGIN, PASSWORD, testWeb } from '../../support/web';

const client = { client_id: 'outdeck', client_secret: 'client-secret' };

/** A real identity provider. Whoever gives it a login NAME has the address NAME@example.com. */
async function identityProvider({ inIdToken = false, claimsOf = undefined } = {}) {
  const provider = { down: false, unverified: new Set() };
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  provider.issuer = `http://127.0.0.1:${server.address().port}`;
  const serve = new Provider(provider.issuer, {
    clients: [{ ...client, redirect_uris: [`${ORIGIN}/api/auth/callback/oidc`] }],
    claims: { email: ['email', 'email_verified', 'xms_edov'], profile: ['preferred_username'] },
    conformIdTokenClaims: !inIdToken,
    cookies: { keys: ['provider-cookie-key'] },
    findAccount: (_, sub) => ({
      accountId: sub,
      claims: (use) => ({
        sub,
        ...(claimsOf?.(sub, use) ?? { email: `${sub}@Example.com`, email_verified: !provider.unverified.has(sub) }),
      }),
    }),
  }).callback();
  server.on('request', (request, response) => {
    if (provider.down) return response.destroy();
    // This library takes the secret in either place. Okta and others take it only where the client was registered to send it.
    const usedBasic = Boolean(request.headers.authorization);
    if (request.url === '/token' && provider.onlyBasic !== undefined && provider.onlyBasic !== usedBasic)
      return response.writeHead(401, { 'content-type': 'application/json' }).end('{"error":"invalid_client"}');
    serve(request, response);
  });
  return provider;
}

/** Fills in the provider's login and consent forms, and gives the URL that it sends the browser back to. */
async function logInAtProvider(start, login) {
  const cookies = new Map();
  const forms = [{ prompt: 'login', login, password: 'any' }, { prompt: 'consent' }];
  let url = start;
  while (!url.startsWith(ORIGIN)) {
    const response = await fetch(url, {
      redirect: 'manual',
      headers: { cookie: [...cookies.values()].join('; ') },
      ...(url.includes('/interaction/') && { method: 'POST', body: new URLSearchParams(forms.shift()) }),
    });
    for (const cookie of response.headers.getSetCookie()) cookies.set(cookie.split('=')[0], cookie.split(';')[0]);
    url = new URL(response.headers.get('location'), url).href;
  }
  return url;
}

async function webWith({ issuer }, settings = {}) {
  return testWeb({
    OUTDECK_URL: ORIGIN,
    OUTDECK_OIDC_ISSUER: issuer,
    OUTDECK_OIDC_CLIENT_ID: client.client_id,
    OUTDECK_OIDC_CLIENT_SECRET: client.client_secret,
    ...settings,
  });
}

test('single sign-on lets in known people with a verified address, and nobody else', async () => {
  const provider = await identityProvider();
  const t = await webWith(provider);
  await t.access.people.create({ email: 'operator@example.com', role: 'operator' });
  async function signIn(login, { next = '/settings/password', returnsIn = undefined } = {}) {
    const browser = t.client();
    const { body } = await browser('POST /api/auth/sso', { next });
    const finisher = returnsIn ?? browser;
    const { headers } = await finisher(`GET ${await logInAtProvider(body.url, login)}`);
    return { goesTo: headers.get('location').split('&')[0], role: (await finisher('GET /api/v1/me')).body.role };
  }

  expect(await signIn('stranger')).toEqual({ goesTo: '/sign-in?error=signup_disabled', role: undefined });
  provider.unverified.add('operator');
  expect(await signIn('operator')).toEqual({ goesTo: '/sign-in?error=account_not_linked', role: undefined });
  provider.unverified.clear();
  expect(await signIn('operator')).toEqual({ goesTo: '/settings/password', role: 'operator' });
  expect(await signIn('operator', { next: '//other.example.com' })).toEqual({ goesTo: '/', role: 'operator' });
  expect((await signIn('operator', { returnsIn: t.client() })).role).toBeUndefined();
  provider.unverified.add('operator');
  expect(await signIn('operator')).toEqual({ goesTo: '/sign-in?error=email_not_verified', role: undefined });
  provider.unverified.clear();

  await t.access.people.delete({ email: 'operator@example.com' });
  expect((await signIn('operator')).role).toBeUndefined();
  expect((await t.access.people.list()).items).toEqual([]);
});

test('a provider that is down is named, stops no password, and is used when it is back', async () => {
  const provider = Object.assign(await identityProvider(), { down: true });
  const t = await webWith(provider);
  const admin = { email: 'admin@example.com', password: PASSWORD };
  await t.access.people.create({ ...admin, role: 'admin' });
  expect((await t.client()('POST /api/auth/sso')).body.message).toContain(`${provider.issuer} did not answer`);
  expect((await t.client()('POST /api/auth/password', admin)).status).toBe(200);
  provider.down = false;
  expect((await t.client()('POST /api/auth/sso')).body.url).toContain(provider.issuer);
});

/** Each login gets the claims of one provider, as it sends them when left at its defaults. */
const stockClaims = {
  okta: (use) => ({ email: 'okta@example.com', ...(use === 'userinfo' && { email_verified: true }) }),
  entra: () => ({ email: 'Entra@example.com' }),
  'entra-with-edov': (use) => ({ email: 'entra-with-edov@example.com', ...(use === 'id_token' && { xms_edov: true }) }),
  'entra-without-mailbox': () => ({ preferred_username: 'entra-without-mailbox@example.com' }),
  authentik: () => ({ email: 'authentik@example.com', email_verified: false }),
  // The address that is verified is not the one in the ID token.
  mixed: (use) =>
    use === 'userinfo' ? { email: 'other@example.com', email_verified: true } : { email: 'mixed@example.com' },
};

async function signInAs(t, login) {
  const browser = t.client();
  await browser(`GET ${await logInAtProvider((await browser('POST /api/auth/sso')).body.url, login)}`);
  return (await browser('GET /api/v1/me')).body.name;
}

test.each([
  ['false', ['okta', 'entra-with-edov']],
  ['true', ['okta', 'entra', 'entra-with-edov', 'entra-without-mailbox', 'authentik']],
])('with OUTDECK_OIDC_TRUST_UNVERIFIED=%s, the stock claims of %j sign in', async (trust, expected) => {
  const provider = await identityProvider({ inIdToken: true, claimsOf: (login, use) => stockClaims[login](use) });
  const t = await webWith(provider, { OUTDECK_OIDC_TRUST_UNVERIFIED: trust });
  const names = [];
  for (const login of Object.keys(stockClaims)) {
    await t.access.people.create({ email: `${login}@example.com`, role: 'viewer' });
    names.push(await signInAs(t, login));
  }
  expect(names.filter(Boolean)).toEqual(expected.map((login) => `${login}@example.com`));
});

test('the client secret goes where the provider wants it, and the log says why a sign-in failed', async () => {
  const stderr = vi.spyOn(process.stderr, 'write').mockImplementation(() => true);
  onTestFinished(() => stderr.mockRestore());
  const provider = await identityProvider();
  const t = await webWith(provider, { OUTDECK_LOG_LEVEL: 'warn' });
  await t.access.people.create({ email: 'viewer@example.com', role: 'viewer' });
  for (provider.onlyBasic of [true, false]) expect(await signInAs(t, 'viewer')).toBe('viewer@example.com');

  provider.unverified.add('viewer');
  expect(await signInAs(t, 'viewer')).toBeUndefined();
  provider.onlyBasic = 'neither way';
  expect(await signInAs(t, 'viewer')).toBeUndefined();
  const log = stderr.mock.calls.join('');
  expect(log).toMatch(/OUTDECK_OIDC_TRUST_UNVERIFIED=true.*email_not_verified.*invalid_client/s);
  expect(log).not.toMatch(/object Object|client-secret/);
});
