import { existsSync } from 'node:fs';
import { chown, mkdir, realpath } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import getPort from 'get-port';
import { findProgram } from './programs';
import { Service } from './service';

export interface PostgresOptions {
  directory: string;
  settings?: Readonly<Record<string, string>>;
  /** Another build's `postgres` program. */
  program?: string;
}

const NOBODY = { uid: 65534, gid: 65534 };

/** Starts a private Postgres on a free loopback port, making its data directory if need be. */
export async function startPostgres({ directory, settings = {}, program }: PostgresOptions): Promise<Service> {
  const command = await realpath(program ?? (await findProgram('postgres')));
  // Postgres refuses to run as root.
  const user = process.getuid?.() === 0 ? NOBODY : undefined;
  await mkdir(directory, { recursive: true, mode: 0o700 });
  if (user) await chown(directory, user.uid, user.gid);
  if (!existsSync(join(directory, 'PG_VERSION'))) {
    const args = ['-D', directory, '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--no-locale', '--no-sync'];
    await execa(join(dirname(command), 'initdb'), args, { ...user, cwd: directory });
  }
  const port = await getPort({ host: '127.0.0.1' });
  const all = { listen_addresses: '127.0.0.1', port, unix_socket_directories: '', ...settings };
  return new Service(`postgresql://postgres@127.0.0.1:${port}/postgres`, {
    command,
    args: ['-D', directory, ...Object.entries(all).flatMap(([name, value]) => ['-c', `${name}=${value}`])],
    ready: /ready to accept connections/,
    stopSignal: 'SIGINT',
    spawn: { ...user, cwd: directory },
  }).start();
}
