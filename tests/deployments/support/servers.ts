import { chmod, chown, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import getPort from 'get-port';
import { Redis } from 'ioredis';
import { inject, onTestFinished } from 'vitest';
import { startPostgres } from '@/lib/demo/services/postgres';
import { runsAsRoot } from '@/lib/demo/services/programs';
import { Service } from '@/lib/demo/services/service';
import { scratchDirectory } from '../../support/scratch';

const NOBODY = runsAsRoot ? { uid: 65534, gid: 65534 } : undefined;

export const freePort = () => getPort({ host: '127.0.0.1' });
export const portOf = (server) => Number(/@127\.0\.0\.1:(\d+)\//.exec(server.url)[1]);

function testDirectory() {
  const directory = scratchDirectory('deployment');
  onTestFinished(() => rm(directory, { recursive: true, force: true }));
  return directory;
}

function stoppedWithTest(server, signal = 'SIGKILL') {
  onTestFinished(() => server.stop(signal));
  return server;
}

/** `hba` replaces the rules of who may connect. */
export async function testPostgres({ settings = {}, hba, ...options } = {}) {
  const directory = testDirectory();
  const rules = join(directory, 'hba.conf');
  if (hba) await writeFile(rules, hba);
  const all = { fsync: 'off', ...(hba && { hba_file: rules }), ...settings };
  const server = await startPostgres({ directory: join(directory, 'data'), settings: all, ...options });
  return stoppedWithTest(server, 'SIGQUIT');
}

/** PgBouncer in transaction mode in front of a database, with fewer server connections than its clients open. */
export async function testPgBouncer(databaseUrl) {
  const directory = testDirectory();
  const [target, port] = [new URL(databaseUrl), await freePort()];
  const configuration = `
[databases]
* = host=127.0.0.1 port=${target.port} user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 6
; Hands each transaction another server connection, so that any reliance on session state shows.
server_round_robin = 1
`;
  await writeFile(join(directory, 'pgbouncer.ini'), configuration);
  const { command, env } = inject('programs').pgbouncer;
  const launch = { command, args: ['pgbouncer.ini'], ready: /process up/, stopSignal: 'SIGKILL' };
  const url = Object.assign(target, { port }).href;
  return stoppedWithTest(await new Service(url, { ...launch, spawn: { ...NOBODY, cwd: directory, env } }).start());
}

/** A Redis server, or with `sentinel` a sentinel, from lines of configuration. `admin` is a client on it. */
export async function testRedisNode(lines, { program = inject('programs').redis, sentinel, tls, password } = {}) {
  const [cwd, port] = [testDirectory(), await freePort()];
  const listen = tls ? ['port 0', `tls-port ${port}`] : [`port ${port}`];
  const all = ['bind 127.0.0.1', ...listen, ...(password ? [`requirepass ${password}`] : []), ...lines];
  await writeFile(join(cwd, 'redis.conf'), [...all, sentinel ? '' : 'save ""'].join('\n'));
  const server = await new Service(`redis://127.0.0.1:${port}`, {
    command: program,
    args: ['redis.conf', ...(sentinel ? ['--sentinel'] : [])],
    ready: /Ready to accept connections|\+monitor/,
    stopSignal: 'SIGKILL',
    spawn: { cwd },
  }).start();
  const admin = new Redis({ host: '127.0.0.1', port, tls, password, retryStrategy: () => 100 }).on('error', () => {});
  onTestFinished(() => admin.disconnect());
  return Object.assign(stoppedWithTest(server), { admin, port });
}

/** A private authority, and a certificate from it for `names` that serves servers and clients alike. */
export async function testCertificates(names = 'DNS:localhost') {
  const cwd = testDirectory();
  const request = ['req', '-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-days', '2'];
  await execa('openssl', [...request, '-subj', '/CN=Test authority', '-keyout', 'ca.key', '-out', 'ca.pem'], { cwd });
  const signed = ['-CA', 'ca.pem', '-CAkey', 'ca.key', '-addext', `subjectAltName=${names}`];
  await execa('openssl', [...request, ...signed, '-subj', '/CN=postgres', '-keyout', 'key.pem', '-out', 'cert.pem'], {
    cwd,
  });
  const bundle = ['-in', 'cert.pem', '-inkey', 'key.pem', '-out', 'identity.p12', '-passout', 'pass:phrase'];
  await execa('openssl', ['pkcs12', '-export', ...bundle], { cwd });

  const [ca, cert, key, identity] = ['ca.pem', 'cert.pem', 'key.pem', 'identity.p12'].map((file) => join(cwd, file));
  // Postgres insists on a key that is its own and private.
  await chmod(key, 0o600);
  if (NOBODY) await chown(key, NOBODY.uid, NOBODY.gid);
  const redisLines = [`tls-ca-cert-file ${ca}`, `tls-cert-file ${cert}`, `tls-key-file ${key}`];
  return { ca, cert, key, identity, redisLines };
}
