import { existsSync, statSync } from 'node:fs';
import { CommanderError } from 'commander';
import { describeError, errorStatuses, isOutdeckError } from '@/lib/domain/errors';
import { explainBadInput, flagOf } from '@/lib/domain/input-problems';
import { readTextFile } from '@/lib/runtime/files';
import { DEFAULT_FOLDER } from './commands/demo';
import { printable } from './output';

/** Hints for a missing DATABASE_URL, taken from the files in the working directory. */
function whyDatabaseIsUnset(): string[] {
  const file = statSync('.env', { throwIfNoEntry: false })?.isFile() ? readTextFile('.env') : '';
  const line = file.split('\n').findIndex((text) => /^[^#=]*\bdatabase_url\s*=/i.test(text)) + 1;
  return [
    line > 0 && `Line ${line} of .env does not set it. Write it as DATABASE_URL=postgresql://…, with nothing before.`,
    existsSync('.env.txt') && 'There is a .env.txt here, as Notepad names it. Rename it to .env.',
    existsSync(DEFAULT_FOLDER) && 'For the settings of the demo in this folder: eval "$(npx outdeck demo env)"',
  ].flatMap((hint) => hint || []);
}

export const exitCodes = { failed: 1, usage: 2, unavailable: 3, unhealthy: 4, differs: 5 } as const;

function exitCodeOf(error: unknown): number {
  if (!isOutdeckError(error)) return exitCodes.failed;
  if (errorStatuses[error.code] === 400 || error.code === 'BAD_SETTING') return exitCodes.usage;
  return errorStatuses[error.code] === 503 ? exitCodes.unavailable : exitCodes.failed;
}

/** The flag that gave an operation's field, if one did. */
function givenFlag(field: string): string | undefined {
  const flag = flagOf(field.replace(/\..*/, ''));
  return process.argv.some((word) => word.split('=')[0] === flag) ? flag : undefined;
}

export function reportFailure(thrown: unknown): void {
  const error = explainBadInput(thrown, givenFlag);
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : exitCodes.usage;
    return;
  }
  const problem = describeError(error);
  const message = [problem, ...(problem.startsWith('DATABASE_URL is not set') ? whyDatabaseIsUnset() : [])].join('\n');
  const code = isOutdeckError(error) ? error.code : 'INTERNAL';
  console.error(process.argv.includes('--json') ? JSON.stringify({ code, message }) : `error: ${printable(message)}`);
  process.exitCode = exitCodeOf(error);
}
