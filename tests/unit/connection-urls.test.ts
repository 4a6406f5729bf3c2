import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { parseRedisUrl } from '@/lib/queue/redis-url';
import { describeDatabase, poolConfig } from '@/lib/store/connection';

const seeded = { seed: 1, numRuns: 300 };

test.each([
  ['redis://', 'localhost:6379/0'],
  ['REDIS://Cache.Example.com:6380/2', 'cache.example.com:6380/2'],
  ['redis://user:secret@[::1]?db=3', '::1:6379/3'],
  ['redis+sentinel://:secret@a, b:26380/shop/1', 'a:26379,b:26380/shop/1'],
  ['rediss+cluster://a:7000,b:7001', 'a:7000,b:7001/0'],
])('%s points at %s', (url, address) => {
  expect(parseRedisUrl(url).address).toBe(address);
});

test.each([
  ['localhost:6379', 'must start with redis://'],
  ['redis://:secret@a,b', 'redis+sentinel:// or redis+cluster://'],
  ['redis://:secret@a:port', 'host or port'],
  ['redis://:secret@a/first', 'database number'],
  ['redis+sentinel://:secret@a', 'name the master'],
  ['redis+cluster://:secret@a/1', 'only database 0'],
  ['redis://:secret@a?ssl_ca_certs=ca.pem', 'start it with rediss'],
  ['rediss://:secret@a?ssl_ca_certs=missing.pem', 'missing.pem'],
])('%s is refused without quoting its password', (url, reason) => {
  expect(() => parseRedisUrl(url)).toThrow(reason);
  expect(() => parseRedisUrl(url)).not.toThrow('secret');
});

test('a Redis password works escaped, and also as pasted', () => {
  const passwordOf = (written) => parseRedisUrl(`redis://app:${written}@cache/1`).options.password;
  fc.assert(
    fc.property(fc.string({ minLength: 1 }), (password) => {
      expect(passwordOf(encodeURIComponent(password))).toBe(password);
      if (!/%[0-9a-f]{2}/i.test(password)) expect(passwordOf(password)).toBe(password);
    }),
    seeded,
  );
});

test('Redis over TLS is verified and named unless the URL says otherwise', () => {
  expect(parseRedisUrl('rediss://cache').options.tls).toMatchObject({ servername: 'cache', rejectUnauthorized: true });
  expect(parseRedisUrl('rediss://127.0.0.1?ssl_cert_reqs=CERT_NONE').options.tls).toMatchObject({
    servername: undefined,
    rejectUnauthorized: false,
  });
});

test("a database URL may carry Prisma's and pg's parameters", () => {
  const url = 'postgresql://app:p%40ss@db/shop?schema=public&connection_limit=1&pgbouncer=true&uselibpqcompat=true';
  expect(poolConfig(url)).toMatchObject({ user: 'app', password: 'p@ss', host: 'db', database: 'shop', max: 10 });
  expect(describeDatabase(url)).toBe('db:5432/shop');
  expect(poolConfig('postgresql://app@localhost/shop?host=/run/postgresql&options=-c%20a%3Db')).toMatchObject({
    host: '/run/postgresql',
    options: '-c a=b',
  });
});

test.each([
  ['', { rejectUnauthorized: false }],
  ['host=localhost', false],
  ['host=localhost&channel_binding=require', { rejectUnauthorized: false }],
  ['sslmode=disable&sslaccept=strict', false],
  ['sslmode=allow', false],
  ['sslmode=prefer', { rejectUnauthorized: false }],
  ['sslmode=prefer&host=127.0.0.1', false],
  ['sslmode=prefer&host=/run/postgresql', false],
  ['sslmode=require', { rejectUnauthorized: false }],
  ['sslmode=no-verify', { rejectUnauthorized: false }],
  ['sslmode=VERIFY-FULL', { rejectUnauthorized: true }],
  ['sslmode=verify-full&sslaccept=accept_invalid_certs', { rejectUnauthorized: true }],
  ['sslaccept=strict', { rejectUnauthorized: true }],
  ['sslrootcert=system', { rejectUnauthorized: true }],
  ['ssl=true', { rejectUnauthorized: true }],
  ['ssl=verify-full', { rejectUnauthorized: true }],
  ['ssl=require&host=localhost', { rejectUnauthorized: false }],
])('the database parameters "%s" give the TLS settings %j', (parameters, expected) => {
  const { ssl } = poolConfig(`postgresql://db/shop?${parameters}`);
  expect(ssl && { rejectUnauthorized: ssl.rejectUnauthorized }).toEqual(expected);
});

test("a certificate in the URL does not turn off PGSSLMODE's check of the server", () => {
  vi.stubEnv('PGSSLMODE', 'verify-full');
  onTestFinished(() => void vi.unstubAllEnvs());
  // The files are only read here, so any will do.
  for (const parameters of ['sslcert=package.json&sslkey=package.json', 'sslrootcert=package.json', '']) {
    const { ssl } = poolConfig(`postgresql://db/shop?${parameters}`);
    expect(ssl.rejectUnauthorized).toBe(true);
    expect(ssl.checkServerIdentity).toBeUndefined();
  }
});

test('a misspelt sslmode is refused, not taken for plain text', () => {
  expect(() => poolConfig('postgresql://db/shop?sslmode=required')).toThrow('sslmode must be one of');
  expect(() => poolConfig('postgresql://db/shop?channel_binding=required')).toThrow('channel_binding must be one of');
  expect(() => poolConfig('postgresql://db/shop?channel_binding=require&sslmode=disable')).toThrow('needs TLS');
  expect(() => poolConfig('postgresql://db/shop?sslmode=verify-ca')).toThrow('needs sslrootcert');
});
