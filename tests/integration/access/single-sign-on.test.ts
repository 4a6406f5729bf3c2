import { once } from 'node:events';
import { createServer } from 'node:http';
import Provider from 'oidc-provider';
import { expect, onTestFinished, test } from 'vitest';
import { ORIGIN, PASSWORD, testWeb } from '../../support/web';

const client = { client_id: 'outdeck', client_secret: 'client-secret' };

/** A real identity provider. Whoever gives it a login NAME has the address NAME@example.com. */
async function identityProvider() {
  const provider = { down: false, unverified: new Set() };
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  provider.issuer = `http://127.0.0.1:${server.address().port}`;
  const serve = new Provider(provider.issuer, {
    clients: [{ ...client, redirect_uris: [`${ORIGIN}/api/auth/callback/oidc`] }],
    claims: { email: ['email', 'email_verified'] },
    cookies: { keys: ['provider-cookie-key'] },
    findAccount: (_, sub) => ({
      accountId: sub,
      claims: () => ({ sub, email: `${sub}@Example.com`, email_verified: !provider.unverified.has(sub) }),
    }),
  }).callback();
  server.on('request', (request, response) => (provider.down ? response.destroy() : serve(request, response)));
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

async function webWith({ issuer }) {
  return testWeb({
    OUTDECK_URL: ORIGIN,
    OUTDECK_OIDC_ISSUER: issuer,
    OUTDECK_OIDC_CLIENT_ID: client.client_id,
    OUTDECK_OIDC_CLIENT_SECRET: client.client_secret,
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
