import { existsSync, realpathSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { glob } from 'tinyglobby';
import which from 'which';
import { OutdeckError } from '@/lib/domain/errors';

export const runsAsRoot = process.getuid?.() === 0;

/** Written into an installation when it is whole. */
export const COMPLETE = '.complete';

/** Where Debian, Red Hat and Homebrew keep Postgres, off the PATH. */
const POSTGRES_FOLDERS = [
  '/usr/lib/postgresql/*/bin',
  '/usr/pgsql-*/bin',
  '/opt/homebrew/opt/postgresql*/bin',
  '/usr/local/opt/postgresql*/bin',
];

/** Holds what was fetched from conda-forge. Root's is outside its home, which Postgres's user cannot enter. */
export function programCache(): string {
  return join(process.env.XDG_CACHE_HOME || (runsAsRoot ? '/var/cache' : join(homedir(), '.cache')), 'outdeck');
}

function openToAll(path: string): boolean {
  return (statSync(path).mode & 0o001) !== 0 && (path === dirname(path) || openToAll(dirname(path)));
}

function isUsablePostgres(path: string): boolean {
  const real = realpathSync(path);
  return existsSync(join(dirname(real), 'initdb')) && (!runsAsRoot || openToAll(real));
}

/** Looks for a server program on the PATH, then in the usual folders with the newest first, then in the cache. */
export async function locateProgram(name: string): Promise<string | undefined> {
  const names = name === 'redis-server' ? [name, 'valkey-server'] : [name];
  const onPath = await Promise.all(names.map((each) => which(each, { all: true, nothrow: true })));
  const inFolders = await Promise.all(POSTGRES_FOLDERS.map((folder) => glob(`${folder}/${name}`, { absolute: true })));
  const cached = join(programCache(), name);
  return [
    ...onPath.flatMap((paths) => paths ?? []),
    ...inFolders.flat().sort((a, b) => b.localeCompare(a, 'en', { numeric: true })),
    ...(existsSync(join(cached, COMPLETE)) ? [join(cached, 'bin', name)] : []),
  ].find((path) => name !== 'postgres' || isUsablePostgres(path));
}

export async function findProgram(name: string): Promise<string> {
  const found = await locateProgram(name);
  if (!found) throw new OutdeckError('SETUP_FAILED', `${name} is not installed, or this user cannot run it.`);
  return found;
}
