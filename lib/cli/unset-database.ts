import { existsSync, statSync } from 'node:fs';
import { readTextFile } from '@/lib/runtime/text-file';
import { DEFAULT_FOLDER } from './commands/demo';

/** What in the working directory suggests where DATABASE_URL was meant to come from. */
export function whyDatabaseIsUnset(): string[] {
  const file = statSync('.env', { throwIfNoEntry: false })?.isFile() ? readTextFile('.env') : '';
  const line = file.split('\n').findIndex((text) => /^[^#=]*\bdatabase_url\s*=/i.test(text)) + 1;
  return [
    line > 0 && `Line ${line} of .env does not set it. Write it as DATABASE_URL=postgresql://…, with nothing before.`,
    existsSync('.env.txt') && 'There is a .env.txt here, as Notepad names it. Rename it to .env.',
    existsSync(DEFAULT_FOLDER) && 'For the settings of the demo in this folder: eval "$(npx outdeck demo env)"',
  ].flatMap((hint) => hint || []);
}
