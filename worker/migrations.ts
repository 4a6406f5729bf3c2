import { join } from 'node:path';

/** The package's build puts the migrations' texts in this file's place, so that a host's bundler carries them along. */
export const migrations: string | Record<string, string> = join(import.meta.dirname, '..');
