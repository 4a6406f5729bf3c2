import type { SpawnOptions } from 'node:child_process';
import { OutdeckError } from '@/lib/domain/errors';

/** What a program needs to run at all. No setting of Outdeck, pg or Prisma is among them. */
const INHERITED = /^(PATH|HOME|USER|LANG|LC_\w+|TZ|TERM|TMPDIR|NO_COLOR|FORCE_COLOR|LD_LIBRARY_PATH)$/;
/** pg fills the gaps of a URL from the PG variables. */
const FOREIGN = /^(OUTDECK_|PG|DATABASE_URL$|REDIS_URL$)/;

export type Settings = { DATABASE_URL: string; REDIS_URL: string } & Record<string, string>;

/** Removes from this process every setting that could lead to another database or Redis. */
export function forgetSurroundings(): void {
  for (const name of Object.keys(process.env)) if (FOREIGN.test(name)) delete process.env[name];
}

/** The whole environment of a process that the demo starts. It must run in a folder that has no .env. */
function childEnvironment(settings: Settings): NodeJS.ProcessEnv {
  const inherited = Object.entries(process.env).filter(([name]) => INHERITED.test(name));
  return {
    ...Object.fromEntries(inherited),
    NODE_ENV: 'production',
    // Next.js would read the .env beside the package. It skips that when told that it has been done.
    __NEXT_PROCESSED_ENV: 'true',
    MUGSHOP_DATABASE_URL: settings.DATABASE_URL,
    MUGSHOP_REDIS_URL: settings.REDIS_URL,
    ...settings,
  };
}

/** The shop's processes have settings of their own, so that one started by hand cannot reach DATABASE_URL. */
export function shopUrls(): [database: string, redis: string] {
  const { MUGSHOP_DATABASE_URL: database, MUGSHOP_REDIS_URL: redis } = process.env;
  if (database && redis) return [database, redis];
  throw new OutdeckError('BAD_INPUT', 'This is a part of the demo. Run "outdeck demo" instead.');
}

/** How to run the command line again, as a child process. */
export interface Launcher {
  /** The command line's entry file. */
  cli: string;
  /** A folder with no .env and no config file. */
  cwd: string;
}

export function commandLine(
  { cli, cwd }: Launcher,
  args: string[],
  settings: Settings,
): { command: string; args: string[]; spawn: Pick<SpawnOptions, 'env'> & { cwd: string } } {
  return { command: process.execPath, args: [cli, ...args], spawn: { cwd, env: childEnvironment(settings) } };
}
