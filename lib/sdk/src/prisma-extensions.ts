import type { PrismaLike } from './clients.js';
import { OutdeckSdkError } from './errors.js';

// Prisma's row-level-security extension wraps each query in a transaction of its own. That takes the query out of the
// caller's transaction, so the caller's data and its event would commit apart. Prisma has no public way to notice this,
// so this file reads its internals, and tests pin what it assumes.

/** The refusal of a client whose extension takes queries out of their transaction. */
function splitTransaction(caller: string): OutdeckSdkError {
  return new OutdeckSdkError(
    'NOT_IN_TRANSACTION',
    `${caller} was given a Prisma client with an extension that runs queries in transactions of their own, so its write would not commit together with your data. It wrote nothing. Open the transaction on the client without that extension, and call set_config as its first statement.`,
  );
}

type QueryCallback = (call: object) => unknown;

interface Internals {
  _extensions?: { isEmpty(): boolean; getAllQueryCallbacks(model: string, operation: string): QueryCallback[] };
  _runtimeDataModel: { models: Record<string, unknown> };
  _createPrismaPromise(start: (transaction: unknown) => Promise<unknown>): PromiseLike<unknown>;
}

interface Trial {
  model: string | undefined;
  operation: string;
  args: unknown;
}

const WRITES = ['create', 'createMany', 'update', 'updateMany', 'upsert', 'delete', 'deleteMany'];
const isWrite = ({ operation }: Trial): boolean => WRITES.includes(operation);

const passedAllReads = new WeakSet<QueryCallback>();
const verdicts = new WeakMap<PrismaLike, Promise<boolean>>();

/** Whether the callback's own code opens a transaction. Minifiers keep property names. */
const opensTransactions = (callback: QueryCallback): boolean => String(callback).includes('$transaction');

/** Calls an extension with a query that never reaches Postgres, and watches where the extension runs it. */
async function movesQuery(callback: QueryCallback, trial: Trial, transaction: unknown): Promise<boolean> {
  let ran: 'in place' | 'elsewhere' | undefined;
  const answer = (): Promise<unknown[]> => {
    ran ??= 'in place';
    // A write fails, so that nothing follows from it, such as an audit record.
    return isWrite(trial)
      ? Promise.reject(new Error('This write was only a trial by outdeck-sdk.'))
      : Promise.resolve([]);
  };
  const query = (): object => ({
    [Symbol.toStringTag]: 'PrismaPromise',
    // biome-ignore lint/suspicious/noThenProperty: it stands in for a promise
    then: (...handlers: []) => answer().then(...handlers),
    catch: (...handlers: []) => answer().catch(...handlers),
    finally: (...handlers: []) => answer().finally(...handlers),
    // `$transaction([...])` calls this on each element. Throwing keeps that transaction from starting.
    requestTransaction() {
      ran = 'elsewhere';
      throw splitTransaction('emit');
    },
  });
  try {
    await callback({ ...trial, query, __internalParams: { ...trial, action: trial.operation, transaction } });
  } catch {
    return ran === 'elsewhere';
  }
  // An extension that never ran the query has either answered it from a cache, or repeated it in its own transaction.
  return ran === 'elsewhere' || (ran === undefined && opensTransactions(callback));
}

/** The trial queries that each of the client's extensions would be called for. */
function trialsByCallback(client: Internals): Map<QueryCallback, Trial[]> {
  // A write's arguments throw when they are read, so an extension cannot make a real write of them.
  const { proxy: unreadable, revoke } = Proxy.revocable({}, {});
  revoke();
  const trials: Trial[] = Object.keys(client._runtimeDataModel.models).flatMap((model) => [
    { model, operation: 'findMany', args: { take: 0 } },
    ...WRITES.map((operation) => ({ model, operation, args: unreadable })),
  ]);
  trials.push({ model: undefined, operation: '$queryRawUnsafe', args: ['SELECT WHERE false'] });
  const grouped = new Map<QueryCallback, Trial[]>();
  for (const trial of trials) {
    // Extensions name a model as the client does, with a small first letter.
    const name = trial.model?.replace(/^./, (letter) => letter.toLowerCase()) ?? '$none';
    for (const callback of client._extensions?.getAllQueryCallbacks(name, trial.operation) ?? [])
      grouped.get(callback)?.push(trial) ?? grouped.set(callback, [trial]);
  }
  return grouped;
}

async function anyMovesQueries(client: Internals): Promise<boolean> {
  const transaction = await client._createPrismaPromise(async (open) => open);
  for (const [callback, trials] of trialsByCallback(client)) {
    // Most extensions log or filter, and should see few trials and no writes. One read is still tried in each
    // transaction, because an extension may move queries only for some callers, such as those with a tenant.
    const reads = trials.filter((trial) => !isWrite(trial)).slice(0, passedAllReads.has(callback) ? 1 : undefined);
    for (const trial of opensTransactions(callback) ? trials : reads)
      if (await movesQuery(callback, trial, transaction)) return true;
    passedAllReads.add(callback);
  }
  return false;
}

/** For the `tx` of an interactive transaction. Undefined if the client has no extension, so there is no need to wait. */
export function checkExtensions(tx: PrismaLike, caller: string): Promise<void> | undefined {
  const client = tx as unknown as Internals;
  if (client._extensions?.isEmpty() ?? true) return undefined;
  // Calls in one transaction share the wait, so they keep their order.
  const verdict = verdicts.get(tx) ?? anyMovesQueries(client);
  verdicts.set(tx, verdict);
  return verdict.then((moves) => {
    if (moves) throw splitTransaction(caller);
  });
}

/** What Prisma hands to each element of `$transaction([...])`. Nothing is sent until all have awaited `lock`. */
export interface Batch {
  lock: { then(onReady?: unknown): unknown };
}

/**
 * Fails an array transaction, before any of it is sent, if an extension takes an element out of it.
 * An element that leaves gives up its place by calling `lock.then` without a callback.
 */
export function keepTogether({ lock }: Batch, caller: string): void {
  const wait = lock.then.bind(lock);
  // biome-ignore lint/suspicious/noThenProperty: the lock is a thenable
  lock.then = (onReady) => {
    if (onReady === undefined) throw splitTransaction(caller);
    return wait(onReady);
  };
}
