import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import getPort from 'get-port';
import { findProgram } from './programs';
import { Service, type Watch } from './service';

export interface RedisOptions extends Watch {
  directory: string;
  settings?: Readonly<Record<string, string>>;
  /** Another build's server program. */
  program?: string;
  password?: string;
  /** Used if it is free. */
  port?: number | undefined;
}

/** Starts a private Redis on a free loopback port. */
export async function startRedis(options: RedisOptions): Promise<Service> {
  const { directory, settings, program, password, log, signal, onCrash } = options;
  await mkdir(directory, { recursive: true, mode: 0o700 });
  const port = await getPort({ host: '127.0.0.1', port: options.port });
  const all = { bind: '127.0.0.1', port: String(port), dir: directory, ...settings };
  const args = Object.entries(all).flatMap(([name, value]) => [`--${name}`, value]);
  if (password) {
    // In a file, because every user of the machine can read a command line.
    const file = join(directory, 'redis.conf');
    await writeFile(file, `requirepass ${password}\n`, { mode: 0o600 });
    args.unshift(file);
  }
  return new Service(`redis://${password ? `:${password}@` : ''}127.0.0.1:${port}`, {
    command: program ?? (await findProgram('redis-server')),
    args,
    ready: /Ready to accept connections/,
    stopSignal: 'SIGTERM',
    log,
    signal,
    onCrash,
  }).start();
}
