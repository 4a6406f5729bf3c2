import { text } from 'node:stream/consumers';
import { type Command, Option } from 'commander';
import { describeError, OutdeckError } from '@/lib/domain/errors';
import { readTextFile } from '@/lib/runtime/files';
import { confirmOrStop } from '../../confirm';
import { type CommonOptions, outboxCommand } from '../../options';
import { report } from '../../output';
import { withRuns } from './follow';

interface EditOptions extends CommonOptions {
  payload?: string;
  file?: string;
  delivery?: string;
  reason?: string;
  dryRun?: boolean;
  yes?: boolean;
}

/** The byte order mark and final line end that editors add are no part of a payload. */
async function readPayload({ payload, file }: EditOptions): Promise<string> {
  if (payload !== undefined) return payload;
  if (file === undefined) throw new OutdeckError('BAD_INPUT', 'Give the new payload with --payload or --file.');
  try {
    return (file === '-' ? await text(process.stdin) : readTextFile(file)).trim();
  } catch (error) {
    throw new OutdeckError('BAD_INPUT', `Cannot read ${file}: ${describeError(error)}.`);
  }
}

export function registerEdit(program: Command): void {
  outboxCommand(program, 'edit <id>')
    .description("replace an undelivered message's payload and retry it; its history keeps the original")
    .option('--payload <json>', 'the new payload')
    .addOption(new Option('--file <path>', 'read the new payload from a file, or - for stdin').conflicts('payload'))
    .option('--delivery <n>', 'refuse unless the message still has this delivery number')
    .option('--reason <text>', "why, for the audit log and the message's history")
    .option('--dry-run', 'check the edit, and change nothing')
    .option('-y, --yes', 'do not ask')
    .addHelpText('after', `\nExample:\n  outdeck edit 42 --payload '{"orderId": 93}' --reason "wrong id"`)
    .action(async (id: string, options: EditOptions) => {
      const payload = await readPayload(options);
      await withRuns(options, async ({ api, outbox }) => {
        const input = { outbox, id, payload, reason: options.reason };
        const check = await api.messages.edit({ ...input, delivery: options.delivery, dryRun: true });
        if (options.dryRun) return report(options, check, ({ summary }) => summary);
        await confirmOrStop(`${check.summary} Go on?`, options);
        report(options, await api.messages.edit({ ...input, delivery: check.delivery }), ({ summary }) => summary);
      });
    });
}
