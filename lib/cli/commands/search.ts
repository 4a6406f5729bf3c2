import { createWriteStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import type { RouterClient } from '@orpc/server';
import { type Command, Option } from 'commander';
import { qualifierOf } from '@/lib/domain/counts';
import { describeError, OutdeckError } from '@/lib/domain/errors';
import type { ExportFormat, MessagePage } from '@/lib/domain/messages';
import type { messageReads } from '@/lib/operations/messages/reads';
import { adviceOn, renderAudit, renderDetail, renderGroups, renderPage } from '../message-views';
import { operate } from '../operate';
import { type CommonOptions, outboxCommand, wholeNumber } from '../options';
import { printable, report } from '../output';

type Reads = RouterClient<typeof messageReads>;

interface QueryOptions extends CommonOptions {
  query?: string;
}

interface PagingOptions {
  limit: number;
  cursor?: string;
}

type ListOptions = QueryOptions & PagingOptions & { oldestFirst?: boolean };

const QUERY_HELP = `
A query is terms that must all hold:
  state:stuck cause:failed topic:order-* queue:a,b key:93 tenant:mugshop
  payload.orderId:93 error:"timed out" after:2h before:2027-01-01T10:00Z
  -topic:audit (not), and a bare word for a message id, event id, job id or key`;

function reading(options: CommonOptions, work: (reads: Reads, outbox: string) => Promise<void>): Promise<void> {
  return operate(
    options,
    import('@/lib/operations/messages/reads').then((loaded) => loaded.messageReads),
    work,
  );
}

function withPaging(command: Command): Command {
  return command
    .option('--limit <n>', 'how many to list', wholeNumber, 50)
    .option('--cursor <cursor>', 'go on from where the last call stopped');
}

function queryCommand(program: Command, name: string, description: string): Command {
  return outboxCommand(program, name)
    .description(description)
    .option('-q, --query <query>', 'which messages')
    .showHelpAfterError(`A query goes into one --query, as in: outdeck ${name} --query "state:stuck queue:emails"`)
    .addHelpText('after', QUERY_HELP);
}

/** Each answer is bounded, so this asks again until the limit is filled or the history ends. */
async function listMessages(reads: Reads, outbox: string, options: ListOptions): Promise<MessagePage> {
  const { MAX_PAGE_SIZE, MAX_SCAN } = await import('@/lib/domain/messages');
  const request = {
    outbox,
    q: options.query,
    order: options.oldestFirst ? 'oldest' : 'newest',
    scan: MAX_SCAN,
  } as const;
  const items: MessagePage['items'] = [];
  for (let cursor = options.cursor; ; ) {
    const limit = Math.min(options.limit - items.length, MAX_PAGE_SIZE);
    const { items: found, nextCursor, searched, ...advice } = await reads.list({ ...request, limit, cursor });
    items.push(...found);
    if (nextCursor === null || items.length >= options.limit) return { items, nextCursor, searched: null, ...advice };
    if (searched && process.stderr.isTTY) console.error(`Searched to ${searched.until}, found ${items.length}…`);
    cursor = nextCursor;
  }
}

/** An event id or a job id stands for the event's first message. */
async function messageIdOf(reads: Reads, outbox: string, name: string): Promise<string> {
  const typed = name.trim().replace(/^#/, '');
  if (/^\d+$/.test(typed)) return typed;
  const [first] = (await reads.list({ outbox, q: `event:${JSON.stringify(typed)}`, order: 'oldest', limit: 1 })).items;
  if (first) return first.id;
  throw new OutdeckError('NOT_FOUND', `There is no event ${typed}. Retention or a purge may have removed it.`);
}

async function* forTerminal(content: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  for await (const chunk of content) yield printable(decoder.decode(chunk, { stream: true }).replaceAll('\r', ''));
}

async function save(content: AsyncIterable<Uint8Array>, file?: string): Promise<void> {
  try {
    if (file) await pipeline(content, createWriteStream(file));
    else await pipeline(process.stdout.isTTY ? forTerminal(content) : content, process.stdout);
  } catch (error) {
    const { code, syscall } = error as NodeJS.ErrnoException;
    // The reader, such as `head`, has all that it wants.
    if (code === 'EPIPE') return;
    if (syscall !== 'open') throw error;
    throw new OutdeckError('BAD_INPUT', `Cannot write ${file}: ${describeError(error)}. Choose another --output.`);
  }
}

export function registerSearch(program: Command): void {
  withPaging(queryCommand(program, 'list', 'list the messages that match a query, newest first'))
    .option('--oldest-first', 'list in outbox order')
    .action((options: ListOptions) =>
      reading(options, async (reads, outbox) =>
        report(options, await listMessages(reads, outbox, options), renderPage),
      ),
    );

  queryCommand(program, 'count', 'count the messages that match a query').action((options: QueryOptions) =>
    reading(options, async (reads, outbox) => {
      const counted = await reads.count({ outbox, q: options.query });
      report(options, counted, () => `${qualifierOf(counted)}${counted.count}`);
      if (counted.count > 0) return;
      const page = await reads.list({ outbox, q: options.query, limit: 1 });
      for (const hint of adviceOn(page)) console.error(printable(hint));
    }),
  );

  outboxCommand(program, 'show <id>')
    .description("show a message and its history, given its id, its event's or its job's")
    .option('--payload', 'print only the payload, whole and unchanged')
    .action((name: string, options: CommonOptions & { payload?: boolean }) =>
      reading(options, async (reads, outbox) => {
        const message = { outbox, id: await messageIdOf(reads, outbox, name) };
        if (options.payload) await save((await reads.download(message)).body.stream());
        else report(options, await reads.get(message), renderDetail);
      }),
    );

  queryCommand(program, 'groups', 'group the stuck messages by cause, queue and error').action(
    (options: QueryOptions) =>
      reading(options, async (reads, outbox) =>
        report(options, await reads.groups({ outbox, q: options.query }), renderGroups),
      ),
  );

  queryCommand(program, 'export', 'write every match with its payload, oldest first')
    .addOption(new Option('--format <format>', 'default: csv for a .csv file, else jsonl').choices(['jsonl', 'csv']))
    .option('-o, --output <file>', 'the file to write (default: standard output)')
    .action((options: QueryOptions & { format?: ExportFormat; output?: string }) =>
      reading(options, async (reads, outbox) => {
        const format = options.format ?? (/\.csv$/i.test(options.output ?? '') ? 'csv' : 'jsonl');
        await save((await reads.export({ outbox, q: options.query, format })).body, options.output);
      }),
    );

  withPaging(outboxCommand(program, 'audit'))
    .description('list who changed what and why, newest first')
    .option('--search <words>', 'words to find in the actor, action, target or reason')
    .action((options: CommonOptions & PagingOptions & { search?: string }) =>
      operate(
        options,
        import('@/lib/operations/audit').then((loaded) => loaded.audit),
        async (audit, outbox) => {
          const { search, limit, cursor } = options;
          report(options, await audit.list({ outbox, search, limit, cursor }), renderAudit);
        },
      ),
    );
}
