import { type Command, Option } from 'commander';
import { describeCatchUp } from '@/lib/domain/catch-up';
import { formatEstimate } from '@/lib/domain/counts';
import { formatCount, formatDuration, plural } from '@/lib/domain/format';
import { countOf, type QueueHealth, queueState } from '@/lib/domain/health';
import { type HeldKeys, holdWords, type Tenants } from '@/lib/domain/lines';
import { describeSettings, failurePolicies, type QueueSettings } from '@/lib/domain/queue-settings';
import { describeStop, type Stop } from '@/lib/domain/seen';
import { confirmIfAsked } from '../confirm';
import { finishLines } from '../health-text';
import { operate } from '../operate';
import { type CommonOptions, outboxCommand, wholeNumber } from '../options';
import { report, table } from '../output';

function keysText({ items, complete, redisError }: HeldKeys): string {
  const rows = items.map(({ key, hold, since, waiting, message }) => [
    key,
    `message ${message.id}, which ${holdWords[hold]}`,
    formatDuration(Date.now() - Date.parse(since)),
    formatEstimate(waiting),
  ]);
  const listed = rows.length > 0 ? table(['held key', 'held by', 'for', 'waiting'], rows) : 'No held key was found.';
  if (redisError) return `${listed}\nThe keys that jobs hold are unknown. ${redisError}`;
  return complete ? listed : `${listed}\nMore keys may be held.`;
}

function tenantsText({ items, complete }: Tenants): string {
  if (items.length === 0) return 'No tenant has a backlog in Postgres or is paused.';
  const rows = items.map(({ tenant, backlog, lagSeconds, pause }) => [
    tenant,
    formatEstimate(backlog),
    lagSeconds === null ? null : formatDuration(lagSeconds * 1000),
    pause && describeStop(pause, 'paused it'),
  ]);
  const listed = table(['tenant', 'backlog', 'lag', 'pause'], rows);
  return complete ? listed : `${listed}\nThese are the largest. ~ marks an estimate, and + a lower bound.`;
}

function queueText(queue: QueueHealth & { keys: HeldKeys; tenants: Tenants }): string {
  const { name, settings, inLine, lineWaitSeconds, jobs } = queue;
  const lines = [
    `${name} is ${queueState(queue)}, ${describeSettings(settings)}.`,
    ...(queue.catchUp ? [describeCatchUp(queue.catchUp)] : []),
    `Pending  ${formatEstimate(countOf(queue, 'pending'))}`,
    `In line  ${formatCount(inLine)}${lineWaitSeconds > 0 ? `, the oldest for ${formatDuration(lineWaitSeconds * 1000)}` : ''}`,
    `Stuck    ${formatEstimate(countOf(queue, 'stuck'))}`,
    `Jobs     ${jobs ? `${formatCount(jobs.waiting)} waiting, ${formatCount(jobs.waitingChildren)} behind their key, ${formatCount(jobs.active)} active` : 'unknown'}`,
  ];
  return [lines.join('\n'), finishLines(queue).join('\n'), keysText(queue.keys), tenantsText(queue.tenants)].join(
    '\n\n',
  );
}

const controls = async () => (await import('@/lib/operations/queues')).queues;

type Options = CommonOptions & { reason?: string; for?: string; tenant?: string; yes?: boolean };

function warned(outcome: string, { warning }: { warning?: string | undefined }): string {
  return warning ? `${outcome}\nWarning: ${warning}` : outcome;
}

function subject({ queue, tenant }: { queue: string; tenant?: string | undefined }): string {
  return tenant === undefined ? queue : `tenant ${tenant} on ${queue}`;
}

function registerQueue(program: Command): void {
  const group = program.command('queue').description("show or change a queue's order, fairness and time to finish");
  outboxCommand(group, 'show <name>')
    .description("show a queue's settings and figures, its held keys and its largest tenants")
    .action(async (queue: string, options: Options) => {
      const shown = await operate(options, controls(), async (api, outbox) => ({
        ...(await api.get({ outbox, queue })),
        keys: await api.keys({ outbox, queue }),
        tenants: await api.tenants({ outbox, queue }),
      }));
      report(options, shown, queueText);
    });

  outboxCommand(group, 'set <name>')
    .description('set order, fairness or the time to finish a job; what you leave out stays as it is')
    .option('--ordered', 'run the jobs of one key one at a time, in order')
    .option('--no-ordered', 'turn that off')
    .addOption(
      new Option('--on-failure <policy>', 'whether a job that fails for good blocks its key; at first, block').choices(
        failurePolicies,
      ),
    )
    .option('--fair', "keep one tenant's backlog from delaying the others")
    .option('--no-fair', 'turn that off')
    .option('--finish-within <duration>', 'how long a job may stay unfinished before a finding opens; at first, 5m')
    .option('--reason <text>', 'why, for the audit log')
    .option('--dry-run', 'only say what would change')
    .option('-y, --yes', 'do not ask before releasing messages that wait behind failed jobs')
    .action(
      async (
        queue: string,
        options: Options & Partial<QueueSettings> & { finishWithin?: string; dryRun?: boolean },
      ) => {
        const { ordered, onFailure, fair, finishWithin, reason, dryRun } = options;
        const set = await operate(options, controls(), (api, outbox) =>
          confirmIfAsked(
            options,
            (seen?: QueueSettings) =>
              api.set({ outbox, queue, ordered, onFailure, fair, finishWithin, reason, dryRun, seen }),
            'Go on?',
          ),
        );
        report(options, set, () => warned(set.summary, set));
      },
    );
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
