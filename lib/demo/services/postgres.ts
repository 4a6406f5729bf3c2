import { existsSync } from 'node:fs';
import { chown, mkdir, open, realpath, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import getPort from 'get-port';
import { findProgram, runsAsRoot } from './programs';
import { Service, type Watch } from './service';

export interface PostgresOptions extends Watch {
  directory: string;
  settings?: Readonly<Record<string, string>>;
  /** Another build's `postgres` program. */
  program?: string;
  /** Taken when the data directory is made. Without one, every local connection is trusted. */
  password?: string;
  /** Used if it is free. */
  port?: number | undefined;
}

/** Postgres refuses to run as root, so root runs it as `nobody`. */
const user = runsAsRoot ? { uid: 65534, gid: 65534 } : undefined;

/** `nobody` may be unable to enter the folders above its own. On Linux, an inherited open folder bypasses them. */
function seenByPostgres(directory: string): string {
  return user && process.platform === 'linux' ? '/proc/self/fd/3' : directory;
}

/** Works in a folder beside the data directory, so that an interrupted run leaves no half-made data directory. */
async function initialize(initdb: string, { directory, password, signal }: PostgresOptions): Promise<void> {
  const staging = `${directory}.new`;
  await rm(staging, { recursive: true, force: true });
  await mkdir(dirname(staging), { recursive: true });
  await mkdir(staging, { mode: 0o700 });
  await writeFile(join(staging, 'password'), password ?? '', { mode: 0o600 });
  if (user) for (const path of [staging, join(staging, 'password')]) await chown(path, user.uid, user.gid);

  const seen = seenByPostgres(staging);
  const auth = password ? ['-A', 'scram-sha-256', '--pwfile', join(seen, 'password')] : ['-A', 'trust'];
  const args = ['-D', join(seen, 'data'), '-U', 'postgres', ...auth, '-E', 'UTF8', '--no-locale', '--no-sync'];
  const folder = await open(staging);
  try {
    const stdio = ['ignore', 'ignore', 'pipe', folder.fd as 3] as const;
    await execa(initdb, args, { ...user, cwd: '/', env: {}, extendEnv: false, stdio, cancelSignal: signal });
    await rename(join(staging, 'data'), directory);
  } finally {
    await folder.close();
    await rm(staging, { recursive: true, force: true });
  }
}

/** Starts a private Postgres on a free loopback port, making its data directory if need be. */
export async function startPostgres(options: PostgresOptions): Promise<Service> {
  const { directory, settings, program, password, log, signal, onCrash } = options;
  const command = await realpath(program ?? (await findProgram('postgres')));
  if (!existsSync(join(directory, 'PG_VERSION'))) await initialize(join(dirname(command), 'initdb'), options);
  const port = await getPort({ host: '127.0.0.1', port: options.port });
  const all = { listen_addresses: '127.0.0.1', port, unix_socket_directories: '', ...settings };
  const flags = Object.entries(all).flatMap(([name, value]) => ['-c', `${name}=${value}`]);
  return new Service(`postgresql://postgres${password ? `:${password}` : ''}@127.0.0.1:${port}/postgres`, {
    command,
    args: ['-D', seenByPostgres(directory), ...flags],
    ready: /ready to accept connections/,
    stopSignal: 'SIGINT',
    spawn: { ...user, cwd: '/', env: { ...process.env, LC_ALL: 'C' } },
    inherit: directory,
    log,
    signal,
    onCrash,
  }).start();
}
