import { createWriteStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { describeError, isOutdeckError, OutdeckError } from '@/lib/domain/errors';
import type { ExportFormat, MessagePage } from '@/lib/domain/messages';
import { renderAudit, renderGroups, renderPage, renderStory } from '../message-views';
import { report } from '../output';
import { type CommonOptions, outboxCommand, type Session, withSession } from '../session';

interface QueryOptions extends CommonOptions {
  query?: string;
  oldestFirst?: boolean;
}

interface PagingOptions {
  limit: number;
  cursor?: string;
}

const QUERY_HELP = `
A query is terms that must all hold:
  state:stuck cause:failed topic:order-* queue:a,b key:93 tenant:mugshop
  payload.orderId:93 error:"timed out" after:2h before:2027-01-01T10:00Z
  -topic:audit (not), and a bare word for a message id, event id, job id or key`;

async function loadReads() {
  const [{ call }, { messageReads }, limits] = await Promise.all([
    import('@orpc/server'),
    import('@/lib/operations/messages/reads'),
    import('@/lib/domain/messages'),
  ]);
  return { call, reads: messageReads, limits };
}

function parseLimit(text: string): number {
  if (/^\s*0*[1-9]\d{0,5}\s*$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number from 1 to 999999.');
}

function withPaging(command: Command): Command {
  return command
    .option('--limit <n>', 'how many to list', parseLimit, 50)
    .option('--cursor <cursor>', 'go on from where the last call stopped');
}

function queryCommand(program: Command, name: string, description: string): Command {
  return outboxCommand(program, name)
    .description(description)
    .option('-q, --query <query>', 'which messages')
    .addHelpText('after', QUERY_HELP);
}

/** Each answer is bounded, so this asks again until the limit is filled or the history ends. */
async function listMessages({ outbox, as }: Session, options: QueryOptions & PagingOptions): Promise<MessagePage> {
  const { call, reads, limits } = await loadReads();
  const request = {
    outbox,
    q: options.query,
    order: options.oldestFirst ? 'oldest' : 'newest',
    scan: limits.MAX_SCAN,
  } as const;
  const items: MessagePage['items'] = [];
  for (let cursor = options.cursor; ; ) {
    const limit = Math.min(options.limit - items.length, limits.MAX_PAGE_SIZE);
    const { items: found, nextCursor, searched } = await call(reads.list, { ...request, limit, cursor }, as);
    items.push(...found);
    if (nextCursor === null || items.length >= options.limit) return { items, nextCursor, searched: null };
    if (searched && process.stderr.isTTY) console.error(`Searched to ${searched.until}, found ${items.length}…`);
    cursor = nextCursor;
  }
}

async function showMessage(
  { outbox, as }: Session,
  name: string,
  options: CommonOptions & { payload?: boolean },
): Promise<void> {
  const { call, reads } = await loadReads();
  const typed = name.trim().replace(/^#/, '');
  const [first] = /^\d+$/.test(typed)
    ? [{ id: typed }]
    : (await call(reads.list, { outbox, q: `event:${JSON.stringify(typed)}`, order: 'oldest', limit: 1 }, as)).items;
  if (!first)
    throw new OutdeckError('NOT_FOUND', `There is no event ${typed}. Retention or a purge may have removed it.`);
  if (options.payload) await save((await call(reads.download, { outbox, id: first.id }, as)).body.stream());
  else report(options, await call(reads.get, { outbox, id: first.id }, as), renderStory);
}

async function save(content: ReadableStream<Uint8Array>, file?: string): Promise<void> {
  try {
    await pipeline(content, file ? createWriteStream(file) : process.stdout);
  } catch (error) {
    const { code, syscall } = error as NodeJS.ErrnoException;
    // The reader, such as `head`, has all that it wants.
    if (code === 'EPIPE') return;
    if (isOutdeckError(error) || syscall !== 'open') throw error;
    throw new OutdeckError('BAD_INPUT', `Cannot write ${file}: ${describeError(error)}. Choose another --output.`);
  }
}

export function registerSearch(program: Command): void {
  withPaging(queryCommand(program, 'list', 'list the messages that match a query, newest first'))
    .option('--oldest-first', 'list in outbox order')
    .action((options: QueryOptions & PagingOptions) =>
      withSession(options, async (session) => report(options, await listMessages(session, options), renderPage)),
    );

  queryCommand(program, 'count', 'count the messages that match a query').action((options: QueryOptions) =>
    withSession(options, async ({ outbox, as }) => {
      const { call, reads } = await loadReads();
      const counted = await call(reads.count, { outbox, q: options.query }, as);
      report(options, counted, ({ count, exact }) => `${exact ? '' : 'about '}${count}`);
    }),
  );

  outboxCommand(program, 'show <id>')
    .description("tell a message's story, given its id, its event's or its job's")
    .option('--payload', 'print only the payload, whole and unchanged')
    .action((id: string, options: CommonOptions) =>
      withSession(options, (session) => showMessage(session, id, options)),
    );

  queryCommand(program, 'groups', 'group the stuck messages by cause, queue and error').action(
    (options: QueryOptions) =>
      withSession(options, async ({ outbox, as }) => {
        const { call, reads } = await loadReads();
        report(options, await call(reads.groups, { outbox, q: options.query }, as), renderGroups);
      }),
  );

  queryCommand(program, 'export', 'write every match with its payload, oldest first')
    .addOption(new Option('--format <format>', 'default: csv for a .csv file, else jsonl').choices(['jsonl', 'csv']))
    .option('-o, --output <file>', 'the file to write (default: standard output)')
    .action((options: QueryOptions & { format?: ExportFormat; output?: string }) =>
      withSession(options, async ({ outbox, as }) => {
        const { call, reads } = await loadReads();
        const format = options.format ?? (/\.csv$/i.test(options.output ?? '') ? 'csv' : 'jsonl');
        await save((await call(reads.export, { outbox, q: options.query, format }, as)).body, options.output);
      }),
    );

  withPaging(outboxCommand(program, 'audit'))
    .description('list who changed what and why, newest first')
    .option('--search <words>', 'words to find in the actor, action, target or reason')
    .action((options: CommonOptions & PagingOptions & { search?: string }) =>
      withSession(options, async ({ outbox, as }) => {
        const [{ call }, { audit }] = await Promise.all([import('@orpc/server'), import('@/lib/operations/audit')]);
        const { search, limit, cursor } = options;
        report(options, await call(audit.list, { outbox, search, limit, cursor }, as), renderAudit);
      }),
    );
}
