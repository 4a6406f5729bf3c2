import type { Client, PrismaRoot } from './clients.js';
import { type Batch, keepTogether } from './prisma-extensions.js';
import type { Rows } from './statement.js';

/** An element for `prisma.$transaction([...])`. Awaited by itself, it writes nothing and rejects. */
export interface ArrayStep<Result> extends Promise<Result> {
  [Symbol.toStringTag]: 'PrismaPromise';
}

interface Joinable<Result> {
  requestTransaction(batch: Batch): Promise<Result>;
}

/**
 * Prisma starts the elements of an array through `requestTransaction`, while `await` goes through `then`.
 * So `work` gets a client inside the array's transaction on the first path, and the root client, which it
 * must refuse, on the second. Prisma holds the whole array back until each element has joined.
 */
export function arrayStep<Result>(
  caller: string,
  prisma: PrismaRoot,
  work: (client: Client) => Promise<Result>,
): ArrayStep<Result> {
  const step: ArrayStep<Result> & Joinable<Result> = {
    [Symbol.toStringTag]: 'PrismaPromise',
    requestTransaction: (batch) => {
      keepTogether(batch, caller);
      return work({
        inTransaction: true,
        run: ({ text, values }) =>
          (prisma.$queryRawUnsafe(text, ...values) as unknown as Joinable<Rows>).requestTransaction(batch),
      });
    },
    // biome-ignore lint/suspicious/noThenProperty: it stands in for a promise
    then: (onResult, onError) => work(prisma).then(onResult, onError),
    catch: (onError) => work(prisma).catch(onError),
    finally: (onEnd) => work(prisma).finally(onEnd),
  };
  return step;
}
