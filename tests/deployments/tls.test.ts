import { readFileSync } from 'node:fs';
import sql from 'sql-template-tag';
import { expect, onTestFinished, test } from 'vitest';
import { QueueServer } from '@/lib/queue/server';
import { Database } from '@/lib/store/database';
import { expectEverythingWorks, testApplication } from './support/application';
import { portOf, testCertificates, testPostgres, testRedisNode } from './support/servers';

const PASSWORD = 'p@ss/w:rd';
const escaped = encodeURIComponent(PASSWORD);

async function securePostgres({ ca, cert, key }, method = 'scram-sha-256') {
  const settings = { ssl: 'on', ssl_ca_file: ca, ssl_cert_file: cert, ssl_key_file: key };
  return portOf(await testPostgres({ password: PASSWORD, settings, hba: `hostssl all all 127.0.0.1/32 ${method}` }));
}

async function secureRedis({ ca, cert, key, redisLines }, lines) {
  const tls = { ca: readFileSync(ca), cert: readFileSync(cert), key: readFileSync(key), servername: 'localhost' };
  return Object.assign(await testRedisNode([...redisLines, ...lines], { tls, password: 'admin-password' }), { tls });
}

/** 'encrypted', or the message that a person would read. */
async function tryPostgres(url) {
  const db = new Database(url);
  onTestFinished(() => db.close());
  return db.query(sql`SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()`).then(
    ([{ ssl }]) => (ssl ? 'encrypted' : 'plain'),
    (error) => error.message,
  );
}

async function tryRedis(url) {
  const server = new QueueServer(url, 'bull');
  onTestFinished(() => server.close());
  return server.use((client) => client.ping()).catch((error) => error.message);
}

test('everything works over TLS from a private authority, with passwords and a Redis user that is no admin', async () => {
  const files = await testCertificates();
  const port = await securePostgres(files);
  const user = `user outdeck on >${PASSWORD} ~bull:* +@all -@admin -@dangerous +info`;
  const redis = await secureRedis(files, ['tls-auth-clients no', user]);
  const app = await testApplication({
    env: {
      DATABASE_URL: `postgresql://postgres:${escaped}@localhost:${port}/postgres?sslmode=verify-full&sslrootcert=${files.ca}`,
      REDIS_URL: `rediss://outdeck:${escaped}@localhost:${redis.port}?ssl_ca_certs=${files.ca}`,
    },
    redis: { host: '127.0.0.1', port: redis.port, password: 'admin-password', tls: redis.tls },
  });

  // This user may not run CONFIG, so it cannot tell that the server keeps no snapshots.
  await expectEverythingWorks(app, { flush: () => redis.admin.flushall(), risks: [] });
});

test("Postgres is verified as libpq's and Prisma's parameters say", async () => {
  const [files, stranger] = [await testCertificates('IP:127.0.0.1'), await testCertificates()];
  const port = await securePostgres(files);
  const at = (host, parameters, password = escaped) =>
    tryPostgres(`postgresql://postgres:${password}@${host}:${port}/postgres?${parameters}`);

  expect(await at('localhost', 'sslmode=require&channel_binding=require')).toBe('encrypted');
  expect(await at('localhost', `sslmode=verify-ca&sslrootcert=${files.ca}`)).toBe('encrypted');
  expect(await at('127.0.0.1', `sslmode=verify-full&sslrootcert=${files.ca}`)).toBe('encrypted');
  expect(await at('127.0.0.1', `sslcert=${files.ca}&sslaccept=strict`)).toBe('encrypted');
  expect(await at('localhost', `sslcert=${stranger.ca}&sslaccept=accept_invalid_certs`)).toBe('encrypted');

  expect(await at('localhost', `sslmode=verify-full&sslrootcert=${files.ca}`)).toContain('altnames');
  expect(await at('localhost', `sslcert=${files.ca}&sslaccept=strict`)).toContain('altnames');
  expect(await at('127.0.0.1', 'sslmode=verify-full')).toContain('certificate');
  expect(await at('127.0.0.1', `sslmode=require&sslrootcert=${stranger.ca}`)).toContain('certificate');
  expect(await at('127.0.0.1', '')).toContain('no encryption');
  const refusal = await at('127.0.0.1', 'sslmode=require', 'mistyped');
  expect(refusal).toContain('password authentication failed');
  expect(refusal).not.toContain('mistyped');
});

test('Postgres takes a client certificate in either form', async () => {
  const files = await testCertificates();
  const url = `postgresql://postgres@localhost:${await securePostgres(files, 'cert')}/postgres?sslmode=require`;

  expect(await tryPostgres(`${url}&sslcert=${files.cert}&sslkey=${files.key}`)).toBe('encrypted');
  expect(await tryPostgres(`${url}&sslidentity=${files.identity}&sslpassword=phrase`)).toBe('encrypted');
  expect(await tryPostgres(url)).toContain('valid client certificate');
});

test('each way to get Redis over TLS wrong names its fix', async () => {
  const files = await testCertificates();
  const { port } = await secureRedis(files, ['tls-auth-clients yes']);
  const [authority, identity] = [`ssl_ca_certs=${files.ca}`, `ssl_certfile=${files.cert}&ssl_keyfile=${files.key}`];
  const at = (host, parameters, password = 'admin-password') =>
    tryRedis(`rediss://:${password}@${host}:${port}?${parameters.join('&')}`);

  expect(await at('localhost', [authority, identity])).toBe('PONG');
  expect(await at('127.0.0.1', [authority, identity, 'ssl_servername=localhost'])).toBe('PONG');
  expect(await at('127.0.0.1', [identity, 'ssl_cert_reqs=none'])).toBe('PONG');

  expect(await at('localhost', [identity])).toContain('ssl_ca_certs');
  expect(await at('localhost', [authority])).toContain('ssl_certfile');
  expect(await at('127.0.0.1', [authority, identity])).toContain('ssl_servername');
  expect(await at('localhost', [authority, identity], 'mistyped')).toContain('user and password');
  expect(await at('localhost', [authority, identity], '')).toContain('user and password');
  expect(await tryRedis(`redis://localhost:${port}`)).toContain('rediss://');
});
