import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { connect as connectTls, TLSSocket } from 'node:tls';
import pg from 'pg';
import sql from 'sql-template-tag';
import { expect, inject, onTestFinished, test } from 'vitest';
import { poolConfig } from '@/lib/store/connection';
import { Database } from '@/lib/store/database';
import { portOf, testCertificates, testPostgres } from '../../deployments/support/servers';

const PASSWORD = 'hunter2-hunter2';
/** 127.0.0.1, spelt so that Outdeck takes it for another machine. */
const REMOTE = 'host=0x7f000001';

/** 'encrypted', 'plain', or the message that a person would read. */
async function tryPostgres(user, port, parameters) {
  const db = new Database(`postgresql://${user}:${PASSWORD}@127.0.0.1:${port}/postgres?${parameters}`);
  onTestFinished(() => db.close());
  return db.query(sql`SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()`).then(
    ([{ ssl }]) => (ssl ? 'encrypted' : 'plain'),
    (error) => error.message,
  );
}

/** Stands in front of Postgres with another certificate, and keeps all that its clients send. */
async function tlsTerminator(port, { cert, key }) {
  const heard = [];
  const server = createServer(async (socket) => {
    const upstream = connect(port, '127.0.0.1').on('error', () => {});
    const [sslRequest] = await once(socket, 'data');
    upstream.write(sslRequest);
    socket.write((await once(upstream, 'data'))[0]);
    const front = new TLSSocket(socket, { isServer: true, cert: readFileSync(cert), key: readFileSync(key) });
    const back = connectTls({ socket: upstream, rejectUnauthorized: false });
    front.on('data', (bytes) => heard.push(bytes));
    pipeline(front, back, front, () => {});
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close());
  return { port: server.address().port, heard: () => Buffer.concat(heard).toString('latin1') };
}

test('TLS is preferred across a network, and channel binding gives nothing to a server without proof', async () => {
  const [files, other] = await Promise.all([testCertificates(), testCertificates()]);
  const rules = [
    'host all postgres 127.0.0.1/32 scram-sha-256',
    'hostssl all in_clear 127.0.0.1/32 password',
    'hostssl all hashed 127.0.0.1/32 md5',
    'hostssl all trusted 127.0.0.1/32 trust',
    'hostnossl all plain_only 127.0.0.1/32 scram-sha-256',
  ];
  const settings = { ssl: 'on', ssl_cert_file: files.cert, ssl_key_file: files.key };
  const server = await testPostgres({ password: PASSWORD, settings, hba: rules.join('\n') });
  const port = portOf(server);
  const admin = new pg.Client(server.url);
  await admin.connect();
  await admin.query(`
    CREATE USER in_clear PASSWORD '${PASSWORD}'; CREATE USER plain_only PASSWORD '${PASSWORD}'; CREATE USER trusted;
    SET password_encryption = md5; CREATE USER hashed PASSWORD '${PASSWORD}'`);
  await admin.end();

  const withoutTls = new URL(inject('postgresUrl')).port;
  for (const parameters of [REMOTE, `${REMOTE}&sslmode=prefer`]) {
    expect(await tryPostgres('postgres', port, parameters)).toBe('encrypted');
    expect(await tryPostgres('plain_only', port, parameters)).toBe('plain');
    expect(await tryPostgres('postgres', withoutTls, parameters)).toBe('plain');
    expect(await tryPostgres('nobody', port, parameters)).toMatch(/no encryption \(and over TLS: no pg_hba/);
  }
  expect(await tryPostgres('postgres', withoutTls, `${REMOTE}&sslmode=require`)).toContain('does not support SSL');
  expect(await tryPostgres('postgres', withoutTls, `${REMOTE}&channel_binding=require`)).toContain('not support SSL');

  const bound = 'sslmode=require&channel_binding=require';
  expect(await tryPostgres('postgres', port, bound)).toBe('encrypted');
  const between = await tlsTerminator(port, other);
  expect(await tryPostgres('postgres', between.port, bound)).toContain('channel binding check failed');
  for (const user of ['in_clear', 'hashed', 'trusted'])
    expect(await tryPostgres(user, between.port, bound), user).toContain('did not prove itself');
  // The listening and replication connections are clients of their own.
  const single = new pg.Client(
    poolConfig(`postgresql://in_clear:${PASSWORD}@127.0.0.1:${between.port}/postgres?${bound}`),
  );
  await expect(single.connect()).rejects.toThrow('did not prove itself');
  expect(between.heard()).not.toMatch(/hunter2|md5[0-9a-f]{32}|SELECT/);

  expect(await tryPostgres('in_clear', between.port, 'sslmode=require')).toBe('encrypted');
  expect(between.heard()).toContain(PASSWORD);
});
