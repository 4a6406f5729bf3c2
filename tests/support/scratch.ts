import { chmodSync, mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** A new temporary folder that Postgres can reach when it runs as another user. */
export function scratchDirectory(label) {
  const directory = mkdtempSync(join(tmpdir(), `outdeck-${label}-`));
  chmodSync(directory, 0o755);
  return directory;
}
