import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { raw } from 'sql-template-tag';
import { startPostgres } from '@/lib/demo/services/postgres';
import { Database } from '@/lib/store/database';
import { migrate } from '@/lib/store/migrate';
import { bundle } from '../../scripts/bundle.js';
import { scratchDirectory } from './scratch';

const root = join(import.meta.dirname, '../..');

/** One Postgres for the run, with a migrated template, and a fresh build of the command line. */
export default async function setup(project) {
  const directory = scratchDirectory('tests');
  const build = join(root, '.outdeck', `test-build-${process.pid}`);
  await bundle(build);
  const postgres = await startPostgres({
    directory: join(directory, 'postgres'),
    // A zone far from UTC, so that every test would catch a misread time.
    settings: { fsync: 'off', max_connections: '300', wal_level: 'logical', timezone: 'Asia/Kolkata' },
  });
  const teardown = async () => {
    await postgres.stop('SIGQUIT');
    await Promise.all([directory, build].map((path) => rm(path, { recursive: true, force: true })));
  };

  const admin = new Database(postgres.url);
  const template = new Database(postgres.url.replace(/postgres$/, 'migrated'));
  try {
    await admin.query(raw('CREATE DATABASE migrated'));
    await migrate(template, root);
    await Promise.all([admin.close(), template.close()]);
  } catch (error) {
    await teardown();
    throw error;
  }
  project.provide('postgresUrl', postgres.url);
  project.provide('cli', join(build, 'outdeck.js'));
  return teardown;
}
