import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Link } from '../../support/link';
import { runCli, testDatabase, testOutbox } from '../../support/outbox';
import { scratchDirectory } from '../../support/scratch';
import { operations, PASSWORD, testWeb } from '../../support/web';

const CONNECTION_PASSWORD = 'hunter2/secret';

function folder() {
  const directory = scratchDirectory('settings');
  onTestFinished(() => rm(directory, { recursive: true }));
  return directory;
}

/** A link to a server that can be cut, under a URL with a password in it. */
async function guardedLink(url) {
  const link = await Link.to(url);
  onTestFinished(() => link.close());
  const { protocol, username, host, pathname } = new URL(link.url);
  return Object.assign(link, { template: `${protocol}//${username}:\${CONNECTION_PASSWORD}@${host}${pathname}` });
}

test('one worker and one web serve two outboxes, while either is down, and show no password', async () => {
  const [shop, billing] = await Promise.all([testOutbox(), testOutbox()]);
  const links = await Promise.all([billing.env.DATABASE_URL, billing.env.REDIS_URL].map(guardedLink));
  const OUTDECK_CONFIG = join(folder(), 'outdeck.json');
  const outboxes = {
    billing: { database: links[0].template, redis: links[1].template, environment: 'staging' },
    shop: { database: shop.env.DATABASE_URL, redis: shop.env.REDIS_URL },
  };
  await writeFile(OUTDECK_CONFIG, JSON.stringify({ outboxes }));
  const env = { OUTDECK_CONFIG, CONNECTION_PASSWORD, OUTDECK_HOME_DATABASE_URL: await testDatabase() };
  const web = await testWeb(env);
  const admin = await web.bearer('admin');
  const worker = runCli(['worker'], { ...env, OUTDECK_LOG_LEVEL: 'debug' });
  const sent = async (name) => (await admin(`GET /api/v1/outboxes/${name}/status`)).body.sent;

  await Promise.all([shop.enqueue('orders'), billing.enqueue('invoices')]);
  await expect.poll(() => Promise.all([sent('shop'), sent('billing')])).toEqual([1, 1]);

  for (const link of links) link.sever();
  const answers = [];
  for (const { route } of operations.filter(({ route }) => route.method === 'GET')) {
    const path = route.path.replace('{outbox}', 'billing').replace(/\{.*?\}/g, '1');
    answers.push({ path, ...(await admin(`GET /api/v1${path}`)) });
  }
  expect(answers.filter(({ status }) => status === 500).map(({ path }) => path)).toEqual([]);
  expect(answers.map(({ body }) => body.code)).toContain('POSTGRES_UNAVAILABLE');

  for (const link of links) link.silence();
  await Promise.all([shop.enqueue('orders'), billing.enqueue('invoices')]);
  await expect.poll(() => sent('shop')).toBe(2);
  for (const link of links) link.restore();
  await expect.poll(() => sent('billing')).toBe(2);
  expect([(await shop.jobs('orders')).length, (await billing.jobs('invoices')).length]).toEqual([2, 2]);

  worker.kill('SIGTERM');
  const { stderr } = await worker;
  expect(stderr).toContain('billing');
  expect(stderr + JSON.stringify(answers)).not.toContain('hunter2');
});

test('while the home database is down, callers are told so and are not signed out', async () => {
  const link = await guardedLink(await testDatabase());
  const t = await testWeb({ OUTDECK_HOME_DATABASE_URL: link.url });
  const [browser, script] = [await t.person('admin'), await t.bearer('viewer')];
  link.sever();
  const signIn = { email: 'admin@example.com', password: PASSWORD };
  for (const answer of [
    browser('GET /api/v1/me'),
    script('GET /api/v1/me'),
    t.client()('POST /api/auth/password', signIn),
  ]) {
    const { status, body } = await answer;
    expect([status, body.code]).toEqual([503, 'POSTGRES_UNAVAILABLE']);
    expect(body.message).not.toContain('127.0.0.1');
  }
  link.restore();
  expect((await browser('GET /api/v1/me')).status).toBe(200);
});

test('.env reads the same however Windows saved it', async () => {
  const url = await testDatabase();
  const text = `BASE=${url}\r\n# From the application\r\nDATABASE_URL="\${BASE}?schema=public&connection_limit=1"\r\n`;
  const utf16 = Buffer.from(`\uFEFF${text}`, 'utf16le');
  const outcomes = await Promise.all(
    [`\uFEFF${text}`, utf16, utf16.subarray(2)].map(async (content) => {
      const cwd = folder();
      await writeFile(join(cwd, '.env'), content);
      const { stdout, stderr } = await runCli(['migrate'], {}, { cwd });
      return stdout || stderr;
    }),
  );
  expect(outcomes).toEqual(
    ['up to date', 'up to date', 'Save it again as UTF-8'].map((part) => expect.stringContaining(part)),
  );
});

test('web does not start on a schema that is behind', async () => {
  const env = { DATABASE_URL: await testDatabase({ migrated: false }), OUTDECK_SECRET: 'x'.repeat(32) };
  expect(await runCli(['web'], env)).toMatchObject({
    exitCode: 3,
    stderr: expect.stringContaining('Run: outdeck migrate'),
  });
});
