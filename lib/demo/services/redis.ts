import { mkdir } from 'node:fs/promises';
import getPort from 'get-port';
import { findProgram } from './programs';
import { Service } from './service';

export interface RedisOptions {
  directory: string;
  settings?: Readonly<Record<string, string>>;
  /** Another build's server program. */
  program?: string;
}

/** Starts a private Redis on a free loopback port. */
export async function startRedis({ directory, settings = {}, program }: RedisOptions): Promise<Service> {
  await mkdir(directory, { recursive: true, mode: 0o700 });
  const port = await getPort({ host: '127.0.0.1' });
  const all = { bind: '127.0.0.1', port: String(port), dir: directory, ...settings };
  return new Service(`redis://127.0.0.1:${port}`, {
    command: program ?? (await findProgram('redis-server')),
    args: Object.entries(all).flatMap(([name, value]) => [`--${name}`, value]),
    ready: /Ready to accept connections/,
    stopSignal: 'SIGTERM',
  }).start();
}
