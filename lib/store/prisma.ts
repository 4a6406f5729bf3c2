import { AsyncLocalStorage } from 'node:async_hooks';
import { PrismaPg } from '@prisma/adapter-pg';
import pg from 'pg';
import { type Prisma, PrismaClient } from './generated/client';

// Prisma serves plain records and `pg` serves the messages, yet one transaction often changes both. Prisma cannot join
// a transaction that it did not begin, so its driver adapter is given a "transaction" that only borrows the connection.

/** Prisma's typed models, on the connection of whoever asked for them. */
export type Records = Prisma.TransactionClient;

/** Sends one statement, on a pool or inside an open transaction. */
export type Send = (statement: pg.QueryConfig) => Promise<pg.QueryResult>;

type Adapter = Awaited<ReturnType<PrismaPg['connect']>>;
type AdapterTransaction = Awaited<ReturnType<Adapter['startTransaction']>>;

/** The longest timer that Node has. The owner of the real transaction decides how long it may take. */
const NO_TIMEOUT_MS = 2 ** 31 - 1;

async function borrowedTransaction(send: Send): Promise<AdapterTransaction> {
  // The adapter accepts only a real Pool. This one never connects.
  const adapter = await new PrismaPg(Object.assign(new pg.Pool(), { query: send })).connect();
  return {
    provider: adapter.provider,
    adapterName: adapter.adapterName,
    // With this option Prisma leaves COMMIT and ROLLBACK to the two functions below.
    options: { usePhantomQuery: true },
    commit: async () => {},
    rollback: async () => {},
    queryRaw: (query) => adapter.queryRaw(query),
    executeRaw: (query) => adapter.executeRaw(query),
  };
}

export class PrismaOnPool {
  readonly client: PrismaClient;
  private readonly lender = new AsyncLocalStorage<Send>();
  private loans = 0;

  constructor(pool: pg.Pool) {
    const factory = new PrismaPg(pool);
    const connect = factory.connect.bind(factory);
    factory.connect = async () => {
      const adapter = await connect();
      const startOwn = adapter.startTransaction.bind(adapter);
      adapter.startTransaction = (isolation) => {
        const send = this.lender.getStore();
        return send ? borrowedTransaction(send) : startOwn(isolation);
      };
      return adapter;
    };
    this.client = new PrismaClient({ adapter: factory });
  }

  /** Runs `work` with all its statements going through `send`. A statement that fails throws what `send` threw. */
  async through<Result>(send: Send, work: (records: Records) => Promise<Result>): Promise<Result> {
    let failure: unknown;
    const watched: Send = (statement) =>
      send(statement).catch((error: unknown) => {
        failure ??= error;
        throw error;
      });
    this.loans++;
    try {
      return await this.lender.run(watched, () =>
        this.client.$transaction((records) => this.lender.exit(() => work(records)), {
          maxWait: NO_TIMEOUT_MS,
          timeout: NO_TIMEOUT_MS,
        }),
      );
    } catch (error) {
      throw failure ?? error;
    } finally {
      // While the storage is on, Node slows every promise of the process down to keep track of it.
      if (--this.loans === 0) this.lender.disable();
    }
  }
}
