import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { startPostgres } from '@/lib/demo/services/postgres';
import { scratchDirectory } from '../../support/scratch';
import { administer, cliPath, runOutdeck } from './programs';

/** One Postgres for the run, with a migrated template. */
export default async function setup() {
  if (!existsSync(cliPath)) throw new Error('The browser tests use the production build. Run: npm run build');
  const directory = scratchDirectory('e2e');
  const postgres = await startPostgres({
    directory: join(directory, 'postgres'),
    settings: { fsync: 'off', wal_level: 'logical' },
  });
  const teardown = async () => {
    await postgres.stop('SIGQUIT');
    await rm(directory, { recursive: true, force: true });
  };
  process.env.OUTDECK_TEST_POSTGRES = postgres.url;
  try {
    await runOutdeck(['migrate'], { DATABASE_URL: await administer('CREATE DATABASE migrated', 'migrated') });
  } catch (error) {
    await teardown();
    throw error;
  }
  return teardown;
}
