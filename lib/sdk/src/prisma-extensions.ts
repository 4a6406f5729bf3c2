import type { PrismaLike } from './clients.js';
import { OutdeckSdkError } from './errors.js';

// Prisma's row-level-security extension wraps each query in a transaction of its own. That takes the query out of the
// caller's transaction, so the caller's data and its event would commit apart. Prisma has no public way to notice this,
// so this file reads its internals, and tests pin what it assumes.

/** The refusal of a client whose extension takes queries out of their transaction. */
function splitTransaction(caller: string): OutdeckSdkError {
  return new OutdeckSdkError(
    'NOT_IN_TRANSACTION',
    `${caller} was given a Prisma client with an extension that runs each query in a transaction of its own, so its write would not commit together with your data. It wrote nothing. Open the transaction on the client without that extension, and call set_config as its first statement.`,
  );
}

type QueryCallback = (call: object) => unknown;

interface Internals {
  _extensions?: { isEmpty(): boolean; getAllQueryCallbacks(model: string, operation: string): QueryCallback[] };
  _runtimeDataModel: { models: Record<string, unknown> };
  _createPrismaPromise(start: (transaction: unknown) => Promise<unknown>): PromiseLike<unknown>;
}

interface Read {
  model: string | undefined;
  operation: string;
  args: unknown;
}

const harmless = new WeakSet<QueryCallback>();
const verdicts = new WeakMap<PrismaLike, Promise<boolean>>();

/** Whether the callback's own code opens a transaction. Minifiers keep property names. */
const opensTransactions = (callback: QueryCallback): boolean => String(callback).includes('$transaction');

/** Calls an extension with a read of no rows, which is answered here, and watches where the extension runs it. */
async function movesRead(callback: QueryCallback, read: Read, transaction: unknown): Promise<boolean> {
  let ran: 'in place' | 'elsewhere' | undefined;
  const answer = (): Promise<unknown[]> => {
    ran ??= 'in place';
    return Promise.resolve([]);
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
    await callback({ ...read, query, __internalParams: { ...read, action: read.operation, transaction } });
  } catch {
    return ran === 'elsewhere';
  }
  // An extension that never ran the query has either answered it from a cache, or repeated it in its own transaction.
  return ran === 'elsewhere' || (ran === undefined && opensTransactions(callback));
}

async function anyMovesReads(client: Internals): Promise<boolean> {
  const transaction = await client._createPrismaPromise(async (open) => open);
  const models = Object.keys(client._runtimeDataModel.models);
  const reads: Read[] = [
    ...models.map((model) => ({ model, operation: 'findMany', args: { take: 0 } })),
    { model: undefined, operation: '$queryRawUnsafe', args: ['SELECT WHERE false'] },
  ];
  for (const read of reads) {
    // Extensions name a model as the client does, with a small first letter.
    const name = read.model?.replace(/^./, (letter) => letter.toLowerCase()) ?? '$none';
    for (const callback of client._extensions?.getAllQueryCallbacks(name, read.operation) ?? []) {
      if (harmless.has(callback)) continue;
      if (await movesRead(callback, read, transaction)) return true;
      // One that opens transactions may do so only for some models or callers, so it is tried each time.
      if (!opensTransactions(callback)) harmless.add(callback);
    }
  }
  return false;
}

/** For the `tx` of an interactive transaction. Undefined if the client has no extension, so there is no need to wait. */
export function checkExtensions(tx: PrismaLike, caller: string): Promise<void> | undefined {
  const client = tx as unknown as Internals;
  if (client._extensions?.isEmpty() ?? true) return undefined;
  // Calls in one transaction share the wait, so they keep their order.
  const verdict = verdicts.get(tx) ?? anyMovesReads(client);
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
