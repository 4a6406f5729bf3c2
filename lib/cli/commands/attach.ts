import type { Command } from 'commander';
import { choiceNames, choicesShape } from '@/lib/domain/attach/choices';
import { flagOf } from '@/lib/domain/input-problems';
import type { AttachOptions } from '../attach/run';
import { operate } from '../operate';
import { outboxCommand } from '../options';

const ATTACH_HELP = `
Whatever the flags leave out is proposed from the table. A column flag also takes "none".

Examples:
  outdeck attach Outbox --observe                 watch the table while the old relay runs
  outdeck attach Outbox --queue emails --dry-run  see the jobs that would result
  outdeck attach Outbox                           cut over, once the old relay has stopped
  outdeck attach outboxevent --from now           capture a table that has no sent marker`;

export function registerAttach(program: Command): void {
  const commands = () => import('../attach/run');
  const operations = async () => (await import('@/lib/operations/attachments')).attachments;

  const attach = outboxCommand(program, 'attach <table>')
    .description('adopt an outbox table that your application already writes')
    .option('--observe', 'only watch the table; nothing is written to it')
    .option('--dry-run', 'show the mapping and the jobs, and change nothing')
    .option('-y, --yes', 'confirm that the old relay has stopped or, for a table with no sent marker, still runs')
    .option('--change-marker', 'accept that a new sent marker sends rows again, or never')
    .option('--reason <text>', 'why, for the audit log')
    .option('--reset', 'forget the flags of an earlier attach of this table')
    .addHelpText('after', ATTACH_HELP)
    .action((table: string, options: AttachOptions) =>
      operate(options, operations(), async (api, outbox) => (await commands()).runAttach(api, outbox, table, options)),
    );
  for (const name of choiceNames) {
    const value = name.endsWith('Column') ? '<column>' : '<value>';
    attach.option(`${flagOf(name)} ${value}`, choicesShape.shape[name].description);
  }

  outboxCommand(program, 'detach <table>')
    .description('stop relaying or observing a table, and hand its undelivered rows back')
    .option('--dry-run', 'count the undelivered rows, and change nothing')
    .option('--reason <text>', 'why, for the audit log')
    .option('-y, --yes', 'do not ask')
    .action((table: string, options: AttachOptions) =>
      operate(options, operations(), async (api, outbox) => (await commands()).runDetach(api, outbox, table, options)),
    );

  outboxCommand(program, 'attachments')
    .description('list the attached tables, with their pending, overdue and sent rows')
    .action((options: AttachOptions) =>
      operate(options, operations(), async (api, outbox) => (await commands()).runAttachments(api, outbox, options)),
    );
}
