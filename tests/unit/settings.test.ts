import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { localPath } from '@/lib/domain/access';
import { parseRedisUrl } from '@/lib/queue/redis-url';
import { readConfigFile } from '@/lib/runtime/config-file';
import { openFleet } from '@/lib/runtime/fleet';
import { probeSettings } from '@/lib/runtime/settings/monitoring';
import { checkSettingNames, settingGroups } from '@/lib/runtime/settings/names';
import { outboxSettings } from '@/lib/runtime/settings/outbox';
import { readSettings } from '@/lib/runtime/settings/read';
import { webSettings } from '@/lib/runtime/settings/web';
import { describeDatabase } from '@/lib/store/connection';
import { currentSettingsDoc } from '@/scripts/settings-doc';

const DATABASE_URL = 'postgresql://shop@localhost/shop';
const REDIS_URL = 'redis://localhost';
const directory = mkdtempSync(join(tmpdir(), 'outdeck-settings-'));
afterAll(() => rmSync(directory, { recursive: true }));

function readConfig(text, environment = {}) {
  const path = join(directory, 'outdeck.yaml');
  writeFileSync(path, text);
  return readConfigFile(path, environment);
}

function messageOf(attempt) {
  try {
    attempt();
    return '';
  } catch (error) {
    return `${error.code}: ${error.message}`;
  }
}

test('docs/settings.md is current, and no setting is left out of it', async () => {
  const page = readFileSync('docs/settings.md', 'utf8');
  expect(page, 'Run: npm run docs').toBe(currentSettingsDoc());
  const listed = Object.values(settingGroups).flatMap(({ shape }) => Object.keys(shape));
  for (const file of readdirSync('lib/runtime/settings')) {
    const exported = Object.values(await import(join(process.cwd(), 'lib/runtime/settings', file)));
    for (const name of exported.flatMap(({ shape }) => Object.keys(shape ?? {})))
      expect(listed, 'Add its group to lib/runtime/settings/names.ts').toContain(name);
  }
  expect(page).not.toContain('undefined');
}, 60_000);

test.each([
  [{ OUTDECK_SECRET: ' ' }, 'OUTDECK_SECRET is not set. It is the secret that signs sessions'],
  [{ OUTDECK_SECRET: 'short' }, 'OUTDECK_SECRET is not valid: it must have at least 32 characters.'],
  [{ PORT: 'eighty' }, 'PORT is not valid: it must be a number.'],
  [{ PORT: '70000' }, 'PORT is not valid: it must be at most 65535.'],
  [{ OUTDECK_URL: 'outdeck.example.com' }, 'OUTDECK_URL is not valid: it must be a URL that starts with https://'],
  [{ OUTDECK_URL: 'https://example.com/outdeck' }, 'OUTDECK_URL is not valid: it cannot have a path.'],
  [{ OUTDECK_TRUSTED_PROXIES: 'true' }, 'it must list IP addresses or ranges.'],
  [{ OUTDECK_OIDC_ISSUER: 'https://id.example.com' }, 'OUTDECK_OIDC_CLIENT_ID is not set'],
  [{ OUTDECK_OIDC_CLIENT_ID: 'outdeck' }, 'OUTDECK_OIDC_ISSUER is not set'],
])('%j is refused by name', (environment, message) => {
  expect(() => readSettings(webSettings, { OUTDECK_SECRET: 'x'.repeat(32), ...environment })).toThrow(message);
});

test('a mistyped name gets a suggestion', () => {
  expect(() => openFleet({ DATABASE_URL, OUTDECK_MASKS: 'a' })).toThrow('Did you mean OUTDECK_MASK?');
  expect(() => openFleet({ DATABASE_URL, outdeck_prefix: 'a' })).toThrow('Did you mean OUTDECK_PREFIX?');
  const warnings = [];
  const fromKubernetes = { OUTDECK_SERVICE_HOST: '10.0.0.1', OUTDECK_WORKER_PORT_80_TCP_PORT: '80' };
  checkSettingNames(
    { OUTDECK_PORT: '80', OUTDECK_MASKS: '', ...fromKubernetes },
    { warn: (line) => warnings.push(line) },
  );
  expect(warnings).toEqual(['OUTDECK_PORT is not a setting of Outdeck. Did you mean PORT?']);
});

test('the variables that Kubernetes injects for a Service are not taken for settings', () => {
  for (const service of ['OUTDECK', 'OUTDECK_WORKER', 'OUTDECK_WEB', 'OUTDECK_MASK']) {
    const injected = {
      [`${service}_PORT`]: 'tcp://10.0.0.1:9464',
      [`${service}_SERVICE_PORT_METRICS`]: '9464',
      [`${service}_PORT_9464_TCP_ADDR`]: '10.0.0.1',
      [`${service}_PORT_8125_UDP_PROTO`]: 'udp',
    };
    checkSettingNames(injected, { warn: (line) => expect.unreachable(line) });
    expect(readSettings(probeSettings, injected)).toEqual({ OUTDECK_WORKER_HOST: '127.0.0.1' });
  }
  expect(() => readSettings(outboxSettings, { DATABASE_URL, REDIS_URL: 'tcp://cache' })).toThrow(
    'REDIS_URL is not valid',
  );
});

test('compose.yaml shares no tag between builds, and keeps the password out of the URL', () => {
  const { services } = parse(readFileSync('compose.yaml', 'utf8'), { merge: true });
  for (const { image, environment } of [services.migrate, services.worker, services.web]) {
    expect(image).toBeUndefined();
    expect(new URL(environment.DATABASE_URL).password).toBe('');
    expect(environment.PGPASSWORD).toContain('POSTGRES_PASSWORD');
  }
});

test.each([
  '"postgresql://shop:p%40ss@localhost:5432/shop?schema=public&connection_limit=1&pool_timeout=0&pgbouncer=true"',
  'postgres://shop:p@ss@localhost/shop?sslmode=require&sslaccept=accept_invalid_certs',
  'postgresql://localhost:5432/shop?user=shop@server',
  'postgresql://shop@localhost/shop?host=/var/run/postgresql',
  'postgresql://[::1]:5432/shop',
])('%s is a database URL', (url) => {
  expect(readSettings(outboxSettings, { DATABASE_URL: url }).DATABASE_URL).toBe(url.replaceAll('"', ''));
});

test('whatever a password holds, no message or address shows part of it', () => {
  const password = fc.array(fc.constantFrom(...'/?#@%: ,[', 'hunter2', '4711'), { minLength: 1, maxLength: 5 });
  fc.assert(
    fc.property(password, fc.constantFrom('DATABASE_URL', 'REDIS_URL'), (parts, name) => {
      const url = `${name === 'REDIS_URL' ? 'redis' : 'postgresql'}://shop:${parts.join('')}@localhost/0`;
      let address = '';
      const message = messageOf(() => {
        const settings = readSettings(outboxSettings, { DATABASE_URL, REDIS_URL, [name]: url });
        address = describeDatabase(settings.DATABASE_URL) + parseRedisUrl(settings.REDIS_URL).address;
      });
      expect(message + address).not.toMatch(/hunter2|4711/);
      expect(message).toMatch(/^(BAD_SETTING|$)/);
    }),
    { seed: 6, numRuns: 800 },
  );
});

test("the manual's config file is read as it says", () => {
  const [, example] = /```yaml\n(.*?)```/s.exec(readFileSync('docs/settings.md', 'utf8'));
  const environment = { DATABASE_URL, REDIS_URL, BILLING_PASSWORD: 'a/b#c', OUTDECK_MASK: 'iban' };
  expect(readConfig(Buffer.from(`\uFEFF${example.replaceAll('\n', '\r\n')}`, 'utf16le'), environment)).toMatchObject([
    { name: 'default', DATABASE_URL, OUTDECK_MASK: ['card.number', '*.email'], OUTDECK_PREFIX: 'bull' },
    {
      name: 'billing',
      DATABASE_URL: expect.stringContaining(':a%2Fb%23c@'),
      OUTDECK_MASK: ['iban'],
      OUTDECK_WAKE: 'poll',
    },
  ]);
});

const urls = `"database": "${DATABASE_URL}", "redis": "${REDIS_URL}"`;

test.each([
  ['', 'It must hold only "outboxes:"'],
  ['outboxes:\n  shop:\n    database: postgres://a:hunter2@b/c\n   redis: x', 'Line 4 is not valid YAML'],
  [`{"outboxes": {"my shop": {${urls}}}}`, '"my shop" cannot name an outbox'],
  [`{"outboxes": {"shop": {${urls}, "masks": ["a"]}}}`, 'outboxes.shop.masks is no setting. Did you mean mask?'],
  [
    `{"outboxes": {"shop": {${urls}, "wake": "soon"}}}`,
    'outboxes.shop.wake is not valid: it must be one of: notify, wal, poll',
  ],
  [`{"outboxes": {"shop": {"database": "${DATABASE_URL}"}}}`, 'outboxes.shop.redis is not set'],
  [`outboxes:\n  shop:\n    database: \${SHOP_URL}`, `outboxes.shop.database uses \${SHOP_URL}, which is not set`],
  [`outboxes:\n  shop:\n    database: a\n    mask:\n      - *.email`, 'Put it in quotes'],
  [`{"outboxes": {"a": {${urls}}, "b": {${urls}}}}`, 'a and b have the same database'],
])('the config file %j is refused', (text, expected) => {
  const message = messageOf(() => readConfig(text, { REDIS_URL }));
  expect(message).toMatch(/^BAD_SETTING: OUTDECK_CONFIG/);
  expect(message).toContain(expected);
  expect(message).not.toContain('hunter2');
});

test('signing in never leads to another site', () => {
  const pieces = fc.array(
    fc.constantFrom('/', '\\', '.', '..', '\t', '\n', '@', '?', ':', 'https:', 'other.example.com'),
  );
  const site = 'https://outdeck.example.com';
  fc.assert(
    fc.property(pieces, (parts) => new URL(localPath(`/${parts.join('')}`), site).origin === site),
    { seed: 6, numRuns: 800 },
  );
  expect(localPath('/o/default/messages?q=state%3Astuck')).toBe('/o/default/messages?q=state%3Astuck');
});
