import { type Command, Option } from 'commander';
import { plural } from '@/lib/domain/format';
import { failurePolicies, type QueueSettings } from '@/lib/domain/queue-settings';
import type { Stop } from '@/lib/domain/seen';
import { confirmIfAsked } from '../confirm';
import { operate } from '../operate';
import { type CommonOptions, outboxCommand, wholeNumber } from '../options';
import { report } from '../output';
import { queueText } from '../queue-text';

const controls = async () => (await import('@/lib/operations/queues')).queues;

type Options = CommonOptions & { reason?: string; for?: string; tenant?: string; yes?: boolean };

function warned(outcome: string, { warning }: { warning?: string | undefined }): string {
  return warning ? `${outcome}\nWarning: ${warning}` : outcome;
}

function subject({ queue, tenant }: { queue: string; tenant?: string | undefined }): string {
  return tenant === undefined ? queue : `tenant ${tenant} on ${queue}`;
}

function registerQueue(program: Command): void {
  const group = program.command('queue').description("show or change a queue's order and fairness");
  outboxCommand(group, 'show <name>')
    .description("show a queue's settings, its held keys and its largest tenants")
    .action(async (queue: string, options: Options) => {
      const shown = await operate(options, controls(), async (api, outbox) => ({
        ...(await api.get({ outbox, queue })),
        keys: await api.keys({ outbox, queue }),
        tenants: await api.tenants({ outbox, queue }),
      }));
      report(options, shown, queueText);
    });

  outboxCommand(group, 'set <name>')
    .description('process each key in order, or let tenants take turns; what you leave out stays as it is')
    .option('--ordered', 'run the jobs of one key one at a time, in order')
    .option('--no-ordered', 'turn that off')
    .addOption(
      new Option('--on-failure <policy>', 'whether a job that fails for good blocks its key; at first, block').choices(
        failurePolicies,
      ),
    )
    .option('--fair', "keep one tenant's backlog from delaying the others")
    .option('--no-fair', 'turn that off')
    .option('--reason <text>', 'why, for the audit log')
    .option('--dry-run', 'only say what would change')
    .option('-y, --yes', 'do not ask before releasing messages that wait behind failed jobs')
    .action(async (queue: string, options: Options & Partial<QueueSettings> & { dryRun?: boolean }) => {
      const { ordered, onFailure, fair, reason, dryRun } = options;
      const set = await operate(options, controls(), (api, outbox) =>
        confirmIfAsked(
          options,
          (seen?: QueueSettings) => api.set({ outbox, queue, ordered, onFailure, fair, reason, dryRun, seen }),
          'Go on?',
        ),
      );
      report(options, set, () => warned(set.summary, set));
    });
}

export function registerQueueControls(program: Command): void {
  registerQueue(program);

  outboxCommand(program, 'pause <queue>')
    .description('stop relaying to a queue; its messages wait in Postgres')
    .option('--tenant <name>', "hold only this tenant's messages")
    .option('--reason <text>', 'why, for whoever finds it paused')
    .option('--for <duration>', 'resume by itself after this long, such as 30m')
    .option('-y, --yes', 'do not ask before replacing a pause that would last longer')
    .action(async (queue: string, options: Options) => {
      const paused = await operate(options, controls(), (api, outbox) =>
        confirmIfAsked(options, (seen?: Stop) =>
          api.pause({ outbox, queue, tenant: options.tenant, reason: options.reason, for: options.for, seen }),
        ),
      );
      report(options, paused, () =>
        warned(`Paused ${subject(paused)} until ${paused.until ?? 'it is resumed'}.`, paused),
      );
    });

  outboxCommand(program, 'resume <queue>')
    .description('relay to a paused queue again')
    .option('--tenant <name>', "end this tenant's pause instead")
    .option('--reason <text>', 'why, for the audit log')
    .action(async (queue: string, options: Options) => {
      const resumed = await operate(options, controls(), (api, outbox) =>
        api.resume({ outbox, queue, tenant: options.tenant, reason: options.reason }),
      );
      report(options, resumed, ({ wasPaused }) =>
        warned(
          wasPaused ? `Resumed ${subject(resumed)}.` : `Nothing changed: ${subject(resumed)} was not paused.`,
          resumed,
        ),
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
