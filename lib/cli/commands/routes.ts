import { type Command, InvalidArgumentError } from 'commander';
import { formatBytes } from '@/lib/domain/format';
import type { JobOptions } from '@/lib/domain/jobs';
import type { Route } from '@/lib/domain/routes';
import { operate } from '../operate';
import { wholeNumber } from '../options';
import { report, table } from '../output';
import { type CommonOptions, outboxCommand } from '../session';

const routes = async () => (await import('@/lib/operations/routes')).routes;

interface SetOptions extends CommonOptions {
  options?: JobOptions;
  maxBytes?: number;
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

export function registerRoutes(program: Command): void {
  const route = program.command('route').description('decide which queues get which topics');

  outboxCommand(route, 'set <pattern> <queues...>')
    .description('send the topics that match PATTERN, where * is any text, to these queues')
    .option('--options <json>', 'job options: attempts, backoff, priority, removeOnComplete, removeOnFail', jobOptions)
    .option('--max-bytes <count>', 'larger payloads become stuck; 0 for no limit', wholeNumber)
    .addHelpText('after', `\nExample:\n  outdeck route set 'order-*' shipping email --options '{"attempts": 5}'`)
    .action(async (pattern: string, listed: string[], given: SetOptions) => {
      const queues = listed.flatMap((names) => names.split(',')).filter((name) => name.trim() !== '');
      const maxBytes = given.maxBytes === 0 ? null : given.maxBytes;
      const saved = await operate(given, routes(), (api, outbox) =>
        api.set({ outbox, pattern, queues, options: given.options, maxBytes }),
      );
      report(given, saved, () => routeTable([saved]));
    });

  outboxCommand(route, 'list')
    .description('list the routes')
    .action(async (options: CommonOptions) => {
      report(options, await operate(options, routes(), (api, outbox) => api.list({ outbox })), ({ items }) =>
        routeTable(items),
      );
    });

  outboxCommand(route, 'delete <pattern>')
    .description('delete a route; messages that wait keep their queues')
    .action(async (pattern: string, options: CommonOptions) => {
      const deleted = await operate(options, routes(), (api, outbox) => api.delete({ outbox, pattern }));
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
