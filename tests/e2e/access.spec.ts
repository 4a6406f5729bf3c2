import { readdirSync } from 'node:fs';
import getPort from 'get-port';
import { hasRole, roles } from '@/lib/domain/actors';
import { Link } from '../support/link';
import { runOutdeck } from './support/programs';
import { expect, expectAccessible, test } from './support/test';

const PASSWORD = 'correct horse battery';

/** Who may open each page and route handler. Every page within (console) is for those who are signed in. */
const permissions = {
  '/sign-in': 'anyone',
  '/sign-in/link': 'anyone',
  '/sign-in/setup': 'anyone',
  '/unavailable': 'anyone',
  '/healthz': 'anyone',
  '/readyz': 'anyone',
  '/api/[[...path]]': 'anyone',
  '/api/auth/[[...path]]': 'anyone',
  '/api/auth/callback/oidc': 'anyone',
  // These let in a viewer, and each operation then asks for its own role: see permissions.test.ts.
  '/api/rpc/[[...path]]': 'viewer',
  '/api/v1/[[...path]]': 'viewer',
  '/api/v1/openapi.json': 'viewer',
  '/metrics': 'viewer',
};

const routes = readdirSync('app', { recursive: true })
  .filter((file) => /(^|\/)(page|route)\.tsx?$/.test(file))
  .map((file) => {
    const route = `/${file}`.replace(/\/\(\w+\)|\/\w+\.tsx?$/g, '') || '/';
    const isPage = file.endsWith('.tsx');
    const needs = isPage && file.startsWith('(console)/') ? 'viewer' : permissions[route];
    return { path: route.replace('[outbox]', 'default').replace(/\[.*\]/, 'none'), isPage, needs };
  });

async function signIn(page, email, password) {
  await page.getByLabel('Email').fill(email);
  await page.getByLabel('Password').fill(password);
  await page.getByRole('button', { name: 'Sign in' }).click();
}

/** The second click of a double click comes before the server's answer, or after it and on the next dialog. Does both. */
async function secretAfterDoubleClick(page, name) {
  const dialog = page.getByRole('dialog');
  await dialog.getByRole('button', { name }).dblclick();
  const secret = await dialog.locator('pre').innerText();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await dialog.getByRole('button', { name: 'Done' }).hover();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await page.mouse.click(5, 5);
  await expect(dialog.locator('pre')).toHaveText(secret);
  return secret;
}

test.use({ role: null, expectedErrors: /status of (401|409|503)/ });

test('every page and route handler declares who may open it, and lets in nobody else', async ({ deck, playwright }) => {
  expect(routes.filter(({ needs }) => !needs)).toEqual([]);
  const nonces = new Set();
  for (const role of [undefined, ...roles]) {
    const client = await playwright.request.newContext({ baseURL: deck.url, maxRedirects: 0 });
    if (role) await client.post('/api/auth/link', { data: { secret: (await deck.signInLink(role)).split('#')[1] } });
    for (const { path, isPage, needs } of routes) {
      const response = await client.get(path);
      const headers = response.headers();
      const refused =
        [401, 403].includes(response.status()) || (needs !== 'anyone' && /^\/sign-in/.test(headers.location));
      expect(refused, `${path} as ${role}`).toBe(needs !== 'anyone' && !hasRole({ role }, needs));
      expect(response.status(), path).toBeLessThan(500);
      expect(headers['content-security-policy'], path).toContain("frame-ancestors 'none'");
      expect(headers['x-content-type-options'], path).toBe('nosniff');
      expect(await response.text(), path).not.toContain(deck.env.OUTDECK_SECRET);
      if (isPage) nonces.add(/script-src 'nonce-(\S+)' 'strict-dynamic';/.exec(headers['content-security-policy'])[1]);
    }
    await client.dispose();
  }
  expect(nonces.size).toBe(routes.filter(({ isPage }) => isPage).length * 4);

  for (const [path, options, code] of [
    ['/api/v1/outboxes/%E0%A4%A/status', {}, 'BAD_INPUT'],
    ['/o/%ff', {}, 'BAD_INPUT'],
    ['/sign-in', { headers: { rsc: '1', 'next-router-state-tree': 'x' } }, 'BAD_INPUT'],
    ['/sign-in', { headers: { rsc: '1', 'next-router-state-tree': '[1]' } }, 'BAD_INPUT'],
    ['/api/v1/me', { method: 'PROPFIND' }, 'METHOD_NOT_ALLOWED'],
    ['/sign-in', { method: 'POST' }, 'METHOD_NOT_ALLOWED'],
    ['/api/v2/me', {}, 'NOT_FOUND'],
  ]) {
    expect(await (await fetch(deck.url + path, options)).json(), path).toMatchObject({ code });
  }

  // With no proxy trusted, the address that is throttled is the connection's, whatever a header claims.
  const guess = { method: 'POST', body: JSON.stringify({ email: 'nobody@example.com', password: PASSWORD }) };
  await fetch(`${deck.url}/api/auth/password`, { ...guess, headers: { 'x-forwarded-for': '192.0.2.1' } });
  expect(await deck.sql(`SELECT subject FROM outdeck.sign_in_attempts WHERE subject LIKE 'address:%'`)).toEqual([
    { subject: 'address:127.0.0.1' },
  ]);

  const second = await runOutdeck(['web'], deck.env, { reject: false });
  expect([second.exitCode, second.stderr]).toEqual([2, expect.stringContaining(`Port ${deck.env.PORT} is taken`)]);
});

test('an admin adds a person, who follows the link and sets a password, and makes a token', async ({
  page,
  deck,
  browser,
}) => {
  await page.goto(await deck.signInLink('admin'));
  await page.waitForURL('**/o/default');
  await page.getByRole('button', { name: 'Not now' }).click();
  await page.goto('/settings/people');
  await page.getByRole('button', { name: 'Add person' }).dblclick();
  await page.getByLabel('Email').fill('viewer@example.com');
  const link = await secretAfterDoubleClick(page, 'Add person');
  await page.getByRole('button', { name: 'Done' }).click();

  // A chat program's preview does not use up the link, and it works under the machine's other name.
  expect((await fetch(link)).status).toBe(200);
  const guest = await (await browser.newContext()).newPage();
  const guestUrl = deck.url.replace('127.0.0.1', 'localhost');
  await guest.goto(`${guestUrl}/sign-in/link#dead`);
  await expect(guest.getByText('This link has been used or has expired.')).toBeVisible();
  await guest.goto(link.replace(deck.url, guestUrl));
  await guest.waitForURL('**/o/default');
  await guest.getByRole('dialog', { name: 'Choose a password' }).getByLabel('New password').fill(PASSWORD);
  await guest.getByRole('button', { name: 'Set password' }).click();
  await expect(guest.getByRole('dialog')).toBeHidden();
  await guest.goto(`${guestUrl}/settings/password`);
  await expect(guest.getByLabel('Current password')).toBeVisible();

  await guest.context().clearCookies();
  await guest.goto(`${guestUrl}/settings/tokens`);
  await signIn(guest, 'viewer@example.com', 'a wrong password');
  await expect(guest.getByText('The e-mail address or the password is wrong.')).toBeVisible();
  await signIn(guest, 'viewer@example.com', PASSWORD);
  await expect(guest.getByText('This page is for admins')).toBeVisible();

  await test.step("a shortcut typed on a role's select goes to its page and changes no role", async () => {
    await page.getByRole('combobox', { name: 'Role of viewer@example.com' }).pressSequentially('ga');
    await page.waitForURL('**/audit');
    expect(await deck.sql(`SELECT FROM outdeck.audit WHERE action = 'person.role'`)).toEqual([]);
    await page.goBack();
  });

  await test.step('an open tab follows its role', async () => {
    const setRole = (role) => page.request.put('/api/v1/people/viewer@example.com/role', { data: { role } });
    await setRole('admin');
    await guest.getByRole('button', { name: 'Create token' }).click();
    await setRole('viewer');
    await expect(guest.getByText('This page is for admins')).toBeVisible();
    await expect(guest.getByRole('dialog')).toBeHidden();
    await expect(guest.getByRole('link', { name: 'People' })).toBeHidden();
  });

  await test.step('the advice for a forgotten password leads to a new one', async () => {
    await guest.context().clearCookies();
    await guest.goto(`${guestUrl}/sign-in`);
    const command = await guest.locator('code').innerText();
    await guest.goto((await deck.json(...command.replace('EMAIL', 'viewer@example.com').split(/\s/).slice(1))).link);
    await guest.getByLabel('New password').fill(`new ${PASSWORD}`);
    await guest.getByRole('button', { name: 'Set password' }).click();
    await expect(guest.getByText('Your password is saved.')).toBeVisible();
  });

  await page.getByRole('combobox', { name: 'Role of admin@example.com' }).click();
  await page.getByRole('option', { name: 'Viewer' }).click();
  await page.getByRole('button', { name: 'Change role' }).click();
  await expect(page.getByText('is the last admin')).toBeVisible();
  await page.getByRole('button', { name: 'Cancel' }).click();
  await page.getByRole('button', { name: 'Actions for viewer@example.com' }).click();
  await page.getByRole('menuitem', { name: 'Remove' }).click();
  await page.getByRole('button', { name: 'Remove person' }).click();
  await expect(guest).toHaveURL(/\/sign-in/);
  await guest.context().close();

  await page.goto('/settings/tokens');
  await page.getByRole('button', { name: 'Create token' }).click();
  await page.getByLabel('Name').fill('prometheus');
  const headers = { authorization: `Bearer ${await secretAfterDoubleClick(page, 'Create token')}` };
  expect(await deck.sql('SELECT name FROM outdeck.tokens')).toHaveLength(1);
  const status = async () => (await fetch(`${deck.url}/api/v1/outboxes/default/status`, { headers })).status;
  expect(await status()).toBe(200);
  await page.getByRole('button', { name: 'Done' }).click();
  await page.getByRole('button', { name: 'Revoke prometheus' }).click();
  await page.getByRole('button', { name: 'Revoke token' }).click();
  await expect(page.getByText('No tokens yet')).toBeVisible();
  expect(await status()).toBe(401);
});

test('web prints a link for the first admin, says when Postgres is down, and stops cleanly', async ({ page, deck }) => {
  const postgres = await Link.to(deck.env.DATABASE_URL);
  const DATABASE_URL = Object.assign(new URL(postgres.url), { password: 'hunter2' }).href;
  const PORT = String(await getPort({ host: '127.0.0.1' }));
  const web = runOutdeck(['web'], { ...deck.env, DATABASE_URL, PORT }, { reject: false, all: true });
  try {
    let printed = '';
    web.stdout.on('data', (chunk) => (printed += chunk));
    await expect.poll(() => printed).toMatch(/setup#\w{48}/);
    await page.goto(printed.trim().split('\n').at(-1));
    await expectAccessible(page);
    await page.getByLabel('Email').fill('admin@example.com');
    await page.getByLabel('Password').fill(PASSWORD);
    await page.getByRole('button', { name: 'Create admin' }).click();
    await page.waitForURL('**/o/default');

    postgres.sever();
    await page.goto(`http://127.0.0.1:${PORT}/settings/people`);
    await expect(page.getByRole('heading', { name: 'Postgres is not answering' })).toBeVisible();
    expect(await page.content()).not.toContain('hunter2');
    postgres.restore();
    await expect(page.getByRole('heading', { name: 'People' })).toBeVisible();
    await page.goto('about:blank');
  } finally {
    web.kill('SIGTERM');
    await web;
    postgres.close();
  }
  const { exitCode, all } = await web;
  expect(exitCode).toBe(0);
  expect(all).not.toContain('hunter2');
});
