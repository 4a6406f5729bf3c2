import { type Command, InvalidArgumentError } from 'commander';
import { formatBytes } from '@/lib/domain/format';
import type { JobOptions } from '@/lib/domain/jobs';
import type { Route, SeenRoute } from '@/lib/domain/routes';
import { chooseOrStop } from '../confirm';
import { operate } from '../operate';
import { type CommonOptions, outboxCommand } from '../options';
import { report, table } from '../output';

const routes = async () => (await import('@/lib/operations/routes')).routes;

interface SetOptions extends CommonOptions {
  options?: JobOptions;
  maxBytes?: string;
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
    ['pattern', 'queues', 'job options', 'size limit'],
    items.map(({ pattern, queues, options, maxBytes }) => [
      pattern,
      queues.join(', '),
      Object.keys(options).length > 0 ? JSON.stringify(options) : null,
      maxBytes && formatBytes(maxBytes),
    ]),
  );
}

async function setRoute(pattern: string, listed: string[], given: SetOptions): Promise<void> {
  const { decisionIn } = await import('@/lib/domain/seen');
  const { parseSize } = await import('@/lib/domain/sizes');
  const { options, keep, replace, reason } = given;
  const queues = listed.flatMap((names) => names.split(',')).filter((name) => name.trim() !== '');
  const maxBytes = given.maxBytes && parseSize(given.maxBytes) === 0 ? null : given.maxBytes;
  const saved = await operate(given, routes(), (api, outbox) => {
    const change = { outbox, pattern, queues, options, maxBytes, keep, replace, reason };
    return api.set(change).catch(async (error: unknown) => {
      const decision = decisionIn<SeenRoute>(error);
      if (!decision || !process.stdin.isTTY) throw error;
      const choice = await chooseOrStop(decision.question, {
        keep: 'Keep: go on sending there too',
        replace: 'Replace: stop sending there',
      });
      return api.set({ ...change, [choice]: true, seen: decision.seen });
    });
  });
  report(given, saved, () => routeTable([saved]));
}

export function registerRoutes(program: Command): void {
  const route = program.command('route').description('decide which queues get which topics');

  outboxCommand(route, 'set <pattern> <queues...>')
    .description('send the topics that match PATTERN, where * is any text, to these queues')
    .option('--options <json>', 'job options: attempts, backoff, priority, removeOnComplete, removeOnFail', jobOptions)
    .option('--max-bytes <size>', 'larger payloads become stuck, such as 256KiB; 0 for no limit')
    .option('--keep', 'topics that go to their own queues today go on doing so, too')
    .option('--replace', 'topics that go to their own queues today stop doing so')
    .option('--reason <text>', 'why, for the audit log')
    .addHelpText('after', `\nExample:\n  outdeck route set 'order-*' shipping email --options '{"attempts": 5}'`)
    .action(setRoute);

  outboxCommand(route, 'list')
    .description('list the routes')
    .action(async (options: CommonOptions) => {
      report(options, await operate(options, routes(), (api, outbox) => api.list({ outbox })), ({ items }) =>
        routeTable(items),
      );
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
