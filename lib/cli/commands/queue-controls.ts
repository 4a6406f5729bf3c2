import type { Command } from 'commander';
import { plural } from '@/lib/domain/format';
import type { Stop } from '@/lib/domain/seen';
import { confirmIfAsked } from '../confirm';
import { operate } from '../operate';
import { type CommonOptions, outboxCommand, wholeNumber } from '../options';
import { report } from '../output';

const controls = async () => (await import('@/lib/operations/queues')).queues;

type Options = CommonOptions & { reason?: string; for?: string; yes?: boolean };

function warned(outcome: string, { warning }: { warning?: string | undefined }): string {
  return warning ? `${outcome}\nWarning: ${warning}` : outcome;
}

export function registerQueueControls(program: Command): void {
  outboxCommand(program, 'pause <queue>')
    .description('stop relaying to a queue; its messages wait in Postgres')
    .option('--reason <text>', 'why, for whoever finds it paused')
    .option('--for <duration>', 'resume by itself after this long, such as 30m')
    .option('-y, --yes', 'do not ask before replacing a pause that would last longer')
    .action(async (queue: string, options: Options) => {
      const paused = await operate(options, controls(), (api, outbox) =>
        confirmIfAsked(options, (seen?: Stop) =>
          api.pause({ outbox, queue, reason: options.reason, for: options.for, seen }),
        ),
      );
      report(options, paused, () => warned(`Paused ${paused.queue} until ${paused.until ?? 'it is resumed'}.`, paused));
    });

  outboxCommand(program, 'resume <queue>')
    .description('relay to a paused queue again')
    .option('--reason <text>', 'why, for the audit log')
    .action(async (queue: string, options: Options) => {
      const resumed = await operate(options, controls(), (api, outbox) =>
        api.resume({ outbox, queue, reason: options.reason }),
      );
      report(options, resumed, ({ wasPaused }) =>
        warned(wasPaused ? `Resumed ${resumed.queue}.` : `Nothing changed: ${resumed.queue} was not paused.`, resumed),
      );
    });

  outboxCommand(program, 'limit')
    .description('hold messages in Postgres while a queue is too deep')
    .argument('<queue>')
    .argument('<jobs>', 'how many jobs may wait in BullMQ; 0 for no limit', wholeNumber)
    .option('--reason <text>', 'why, for the audit log')
    .action(async (queue: string, jobs: number, options: Options) => {
      const limited = await operate(options, controls(), (api, outbox) =>
        api.limit({ outbox, queue, maxDepth: jobs || null, reason: options.reason }),
      );
      report(options, limited, () =>
        warned(
          jobs ? `At most ${plural(jobs, 'job')} will wait in ${limited.queue}.` : `${limited.queue} has no limit.`,
          limited,
        ),
      );
    });
}
