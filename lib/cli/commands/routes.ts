import { type Command, InvalidArgumentError } from 'commander';
import { formatBytes } from '@/lib/domain/format';
import type { JobOptions } from '@/lib/domain/jobs';
import type { Route, SeenRoute } from '@/lib/domain/routes';
import { chooseOrStop, confirmOrStop } from '../confirm';
import { operate } from '../operate';
import { type CommonOptions, outboxCommand } from '../options';
import { report, table } from '../output';

const routes = async () => (await import('@/lib/operations/routes')).routes;

interface SetOptions extends CommonOptions {
  options?: JobOptions;
  maxBytes?: string;
  jobName?: string;
  prefix?: string;
  from?: string;
  dryRun?: boolean;
  yes?: boolean;
  keep?: boolean;
  replace?: boolean;
  reason?: string;
}

function jobOptions(text: string): JobOptions {
  try {
    return JSON.parse(text);
  } catch {
    throw new InvalidArgumentError(`Give JSON, such as '{"attempts": 5}'.`);
  }
}

function routeTable(items: Route[]): string {
  if (items.length === 0) return "No routes. Each event goes to the queue with its topic's name.";
  return table(
    ['pattern', 'queues', 'job options', 'size limit', 'job name', 'prefix'],
    items.map(({ pattern, queues, options, maxBytes, jobName, prefix }) => [
      pattern,
      queues.join(', '),
      Object.keys(options).length > 0 ? JSON.stringify(options) : null,
      maxBytes && formatBytes(maxBytes),
      jobName,
      prefix,
    ]),
  );
}

export function askKeepOrReplace(question: string): Promise<'keep' | 'replace'> {
  return chooseOrStop(question, { keep: 'Keep: go on sending there too', replace: 'Replace: stop sending there' });
}

export function withChoiceOptions(command: Command): Command {
  return command
    .option('--keep', 'topics that go to their own queues today go on doing so, too')
    .option('--replace', 'topics that go to their own queues today stop doing so');
}

interface Effects {
  notes?: string[] | undefined;
  history?: { summary: string; warning?: string | undefined } | undefined;
}

const effectsOf = ({ notes = [], history }: Effects): string[] =>
  [history?.summary, history?.warning, ...notes].filter((sentence) => sentence !== undefined);

async function setRoute(pattern: string, listed: string[], given: SetOptions): Promise<void> {
  const { decisionIn } = await import('@/lib/domain/seen');
  const { parseSize } = await import('@/lib/domain/sizes');
  const { options, keep, replace, from, dryRun, reason } = given;
  const queues = listed.flatMap((names) => names.split(',')).filter((name) => name.trim() !== '');
  const maxBytes = given.maxBytes && parseSize(given.maxBytes) === 0 ? null : given.maxBytes;
  const [jobName, prefix] = [given.jobName, given.prefix].map((name) => (name === '' ? null : name));
  const saved = await operate(given, routes(), async (api, outbox) => {
    let change = { outbox, pattern, queues, options, maxBytes, jobName, prefix, keep, replace, from, reason };
    const previews = dryRun || from !== undefined;
    const result = await api.set({ ...change, dryRun: previews }).catch(async (error: unknown) => {
      const decision = decisionIn<SeenRoute>(error);
      if (!decision || !process.stdin.isTTY) throw error;
      change = { ...change, [await askKeepOrReplace(decision.question)]: true };
      return api.set({ ...change, dryRun: previews, seen: decision.seen });
    });
    if (dryRun || !previews) return result;
    await confirmOrStop(`${effectsOf(result).join(' ')} Go on?`, given);
    return api.set({ ...change, seen: result.seen });
  });
  report(given, saved, () =>
    [routeTable([saved]), ...effectsOf(saved), ...(dryRun ? ['Dry run: nothing was changed.'] : [])].join('\n'),
  );
}

export function registerRoutes(program: Command): void {
  const route = program.command('route').description('decide which queues get which topics');

  const set = outboxCommand(route, 'set <pattern> <queues...>')
    .description('send the topics that match PATTERN, where * is any text, to these queues')
    .option('--options <json>', 'job options: attempts, backoff, priority, removeOnComplete, removeOnFail', jobOptions)
    .option('--max-bytes <size>', 'larger payloads become stuck, such as 256KiB; 0 for no limit')
    .option('--job-name <name>', "the name of its jobs; '' for their topic's")
    .option('--prefix <prefix>', "BullMQ's key prefix for its queues; '' for the outbox's")
    .option('--from <duration>', 'the newly named queues get that much history first, such as 7d')
    .option('--dry-run', 'only say what would happen')
    .option('--yes', 'do not ask before sending history');
  withChoiceOptions(set)
    .option('--reason <text>', 'why, for the audit log')
    .addHelpText('after', `\nExample:\n  outdeck route set 'order-*' shipping email --options '{"attempts": 5}'`)
    .action(setRoute);

  outboxCommand(route, 'list')
    .description('list the routes')
    .action(async (options: CommonOptions) => {
      const { describeCatchUp } = await import('@/lib/domain/catch-up');
      const [list, catchUps] = await operate(options, routes(), (api, outbox) =>
        Promise.all([api.list({ outbox }), api.catchUps({ outbox })]),
      );
      report(options, list, ({ items }) => [routeTable(items), ...catchUps.items.map(describeCatchUp)].join('\n'));
    });

  outboxCommand(route, 'delete <pattern>')
    .description('delete a route; messages that wait keep their queues, job options and size limit')
    .option('--reason <text>', 'why, for the audit log')
    .action(async (pattern: string, options: CommonOptions & { reason?: string }) => {
      const deleted = await operate(options, routes(), (api, outbox) =>
        api.delete({ outbox, pattern, reason: options.reason }),
      );
      report(options, deleted, ({ queues }) => `Deleted the route from ${pattern} to ${queues.join(', ')}.`);
    });

  outboxCommand(route, 'try <topic>')
    .description('tell which queues a topic would go to')
    .action(async (topic: string, options: CommonOptions) => {
      report(options, await operate(options, routes(), (api, outbox) => api.resolve({ outbox, topic })), ({ items }) =>
        table(
          ['queue', 'route', 'problem'],
          items.map(({ queue, pattern, problem }) => [queue, pattern, problem]),
        ),
      );
    });
}
