import { once } from 'node:events';
import { request } from 'node:http';
import { createServer } from 'node:https';
import { execa } from 'execa';
import { rows } from './support/console';
import { expect, test } from './support/test';

const PASSWORD = 'correct horse battery';

/** Ends TLS and forwards as nginx does when set up as usual: it replaces Host, and adds the X-Forwarded headers. */
async function reverseProxy(target) {
  const certificate =
    'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -keyout - -out -';
  const { stdout: pem } = await execa('openssl', certificate.split(' '));
  const server = createServer({ cert: pem, key: pem }, (incoming, outgoing) => {
    const headers = {
      ...incoming.headers,
      host: new URL(target).host,
      'x-forwarded-proto': 'https',
      'x-forwarded-for': '192.0.2.7',
    };
    const forwarded = request(target + incoming.url, { method: incoming.method, headers }, (answer) =>
      answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(forwarded.on('error', () => outgoing.destroy()));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return { url: `https://localhost:${server.address().port}`, close: () => server.close().closeAllConnections() };
}

test.use({
  role: null,
  ignoreHTTPSErrors: true,
  expectedErrors: /status of 401/,
  settings: { OUTDECK_TRUSTED_PROXIES: '127.0.0.1', NODE_OPTIONS: '--max-old-space-size=512' },
});

test('the console works behind TLS and a reverse proxy, and outlasts large bodies on a small heap', async ({
  page,
  deck,
}) => {
  const proxy = await reverseProxy(deck.url);
  try {
    const [{ token }] = await Promise.all([
      deck.json('token', 'create', '--name', 'setup', '--role', 'admin'),
      deck.enqueueOrders('orders', 2),
    ]);
    const post = (path, data) =>
      page.request.post(`${proxy.url}/api/v1${path}`, {
        data,
        headers: { authorization: `Bearer ${token}` },
        timeout: 0,
      });
    await post('/people', { email: 'admin@example.com', role: 'admin', password: PASSWORD });

    await page.goto(`${proxy.url}/o/default/messages`);
    await page.getByLabel('Email').fill('admin@example.com');
    await page.getByLabel('Password').fill('a wrong password');
    await page.getByRole('button', { name: 'Sign in' }).click();
    await expect(page.getByText('the password is wrong')).toBeVisible();
    expect(await deck.sql(`SELECT FROM outdeck.sign_in_attempts WHERE subject = 'address:192.0.2.7'`)).toHaveLength(1);
    await page.getByLabel('Password').fill(PASSWORD);
    await page.getByRole('button', { name: 'Sign in' }).click();
    await expect(rows(page)).toHaveCount(2);
    expect(page.url()).toBe(`${proxy.url}/o/default/messages`);
    expect(new Set((await page.context().cookies()).map(({ secure }) => secure))).toEqual(new Set([true]));

    await page.getByRole('link', { name: 'People' }).click();
    await page.getByRole('button', { name: 'Add person' }).click();
    await page.getByLabel('Email').fill('viewer@example.com');
    await page.keyboard.press('Enter');
    await expect(page.getByRole('dialog').locator('pre')).toContainText(`${proxy.url}/sign-in/link#`);
    await page.getByRole('button', { name: 'Done' }).click();

    const many = `[${'{},'.repeat(8_000_000)}0]`;
    const bodies = [`{"payload":${many}}`, JSON.stringify({ payload: many, dryRun: true })];
    const answers = await Promise.all(
      [...bodies, ...bodies].map((body) => post('/outboxes/default/messages/1/edit', body)),
    );
    expect(answers.map((answer) => answer.status())).toEqual([413, 413, 413, 413]);

    await page.getByTitle('Account').click();
    await page.getByRole('menuitem', { name: 'Sign out' }).click();
    // A poll that finds the session gone goes to the same page, and may cut the first navigation short.
    // Playwright keeps waiting through that when given a RegExp, but gives up when given a function.
    await expect(page).toHaveURL(new RegExp(`^${proxy.url}/sign-in`));
    await page.goto('about:blank');
  } finally {
    proxy.close();
  }
});
