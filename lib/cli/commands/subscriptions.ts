import type { Command } from 'commander';
import { describeError, OutdeckError } from '@/lib/domain/errors';
import type { Applied } from '@/lib/domain/subscriptions/changes';
import { readTextFile } from '@/lib/runtime/files';
import { confirmOrStop } from '../confirm';
import { exitCodes } from '../failure';
import { operate } from '../operate';
import { type CommonOptions, outboxCommand } from '../options';
import { printable, report } from '../output';
import { askKeepOrReplace, withChoiceOptions } from './routes';

const subscriptions = async () => (await import('@/lib/operations/subscriptions')).subscriptions;

interface ApplyOptions extends CommonOptions {
  prune?: boolean;
  keep?: boolean;
  replace?: boolean;
  dryRun?: boolean;
  seen?: string;
  yes?: boolean;
  reason?: string;
}

function readFile(path: string): string {
  try {
    return readTextFile(path === '-' ? 0 : path);
  } catch (error) {
    const isMissing = (error as NodeJS.ErrnoException).code === 'ENOENT';
    throw new OutdeckError(
      'BAD_INPUT',
      `Cannot read ${path}: ${isMissing ? 'there is no such file.' : describeError(error)}`,
    );
  }
}

async function apply(path: string, options: ApplyOptions): Promise<void> {
  const { countChanges, diffLines, titleOf } = await import('@/lib/domain/subscriptions/changes');
  const { prune, keep, replace, dryRun, json, reason } = options;
  const file = readFile(path);
  const diffOf = ({ changes, warnings, question }: Applied): string =>
    [
      ...changes.flatMap((change) => [
        `${change.action} ${titleOf(change)}`,
        ...diffLines(change).map(({ sign, text }) => `${sign}   ${text}`),
      ]),
      '',
      ...warnings.map((warning) => `warning: ${warning}`),
      ...(question ? [`warning: ${question} Applying it needs --keep or --replace.`] : []),
    ].join('\n');

  const result = await operate(options, subscriptions(), async (api, outbox) => {
    let request = { outbox, file, prune, keep, replace, reason };
    let preview = await api.apply({ ...request, dryRun: true });
    if (preview.question && !dryRun && process.stdin.isTTY) {
      request = { ...request, [await askKeepOrReplace(preview.question)]: true };
      preview = await api.apply({ ...request, dryRun: true });
    }
    if (preview.changes.length === 0) return preview;
    if (!json) console.log(printable(diffOf(preview)));
    if (dryRun) return preview;
    // An open question is refused by the operation, with the flags that answer it.
    if (!preview.question) await confirmOrStop(`Apply these changes (${countChanges(preview.changes)})?`, options);
    return api.apply({ ...request, seen: options.seen ?? preview.seen });
  });
  report(options, result, ({ changes, applied, seen }) => {
    if (changes.length === 0) return 'Nothing to change.';
    return applied
      ? `Applied: ${countChanges(changes)}.`
      : `Dry run: ${countChanges(changes)}. To apply only these: --seen ${seen}`;
  });
  if (dryRun && result.changes.length > 0) process.exitCode = exitCodes.differs;
}

export function registerSubscriptions(program: Command): void {
  outboxCommand(program, 'dump')
    .description('print routes, queue settings, limits, retention and config as YAML')
    .addHelpText('after', '\nExample:\n  outdeck dump > outdeck.yaml')
    .action(async (options: CommonOptions) => {
      const dumped = await operate(options, subscriptions(), (api, outbox) => api.dump({ outbox }));
      report(options, dumped, ({ file }) => file.trimEnd());
    });

  const command = outboxCommand(program, 'apply <file>')
    .description('make them what FILE says, in one transaction; - reads standard input')
    .option('--prune', 'delete what the file does not name, or return it to its default')
    .option('--dry-run', `only show the changes, and exit with ${exitCodes.differs} if there are any`)
    .option('--seen <id>', 'apply only the changes of the dry run that printed this')
    .option('--yes', 'do not ask');
  withChoiceOptions(command)
    .option('--reason <text>', 'why, for the audit log')
    .addHelpText('after', '\nExample:\n  outdeck apply outdeck.yaml --prune --dry-run')
    .action(apply);
}
