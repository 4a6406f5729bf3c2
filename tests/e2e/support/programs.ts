import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import pg from 'pg';

export const cliPath = join(import.meta.dirname, '../../../dist/outdeck.js');

/** Runs the built command line with only the given settings. */
export function runOutdeck(args, env, options = {}) {
  const { PATH, OUTDECK_BUILD_DIR } = process.env;
  return execa(process.execPath, [cliPath, ...args], {
    env: { PATH, OUTDECK_BUILD_DIR, ...env },
    extendEnv: false,
    cwd: tmpdir(),
    ...options,
  });
}

/** Runs a statement about a database on the run's Postgres, and gives that database's URL. */
export async function administer(statement, database) {
  const client = new pg.Client(process.env.OUTDECK_TEST_POSTGRES);
  await client.connect();
  await client.query(statement).finally(() => client.end());
  return Object.assign(new URL(process.env.OUTDECK_TEST_POSTGRES), { pathname: database }).href;
}
