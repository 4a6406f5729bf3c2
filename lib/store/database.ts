import type { Socket } from 'node:net';
import pg from 'pg';
import type { Sql } from 'sql-template-tag';
import { describeError, isOutdeckError, OutdeckError } from '@/lib/domain/errors';
import { describeDatabase, poolConfig } from './connection';
import type { PrismaClient } from './generated/client';
import type { PrismaOnPool, Records, Send } from './prisma';
import { SessionSettings } from './session-settings';

/** A pool or an open transaction. `bigint` and `numeric` columns arrive as strings. */
export interface Queryable {
  query<Row extends object = Record<string, unknown>>(statement: Sql): Promise<Row[]>;
  /**
   * Reads or writes plain records through Prisma. In a transaction they commit with it; on a pool each statement
   * commits by itself. Errors are the same as those of `query`.
   */
  records<Result>(work: (records: Records) => Promise<Result>): Promise<Result>;
}

export interface Transaction extends Queryable {
  /** Runs several statements in one round trip and gives the last one's rows. They take no parameters. */
  script<Row extends object = Record<string, unknown>>(statements: string): Promise<Row[]>;
}

/** SQLSTATE classes for connection, sign-in, missing database, too many connections and shutdown. */
const UNAVAILABLE = /^(08|28|3D|53300|57P0|25P03)/;

/** Matches by shape, because the web server's bundles each have their own copy of pg. */
export function sqlState(error: unknown): string | undefined {
  return error instanceof Error && 'severity' in error ? (error as pg.DatabaseError).code : undefined;
}

export function isLockTimeout(error: unknown): boolean {
  return sqlState(error) === '55P03';
}

/** A lock timeout or a deadlock: another transaction was in the way, and a later try may succeed. */
export function isLockConflict(error: unknown): boolean {
  return isLockTimeout(error) || sqlState(error) === '40P01';
}

export function isStatementTimeout(error: unknown): boolean {
  return sqlState(error) === '57014';
}

/** The server is read-only, or its disk is full. */
export function refusesWrites(error: unknown): boolean {
  return ['25006', '53100'].includes(sqlState(error) ?? '');
}

export function isPermissionDenied(error: unknown): boolean {
  return sqlState(error) === '42501';
}

export class Database implements Queryable {
  readonly address: string;
  readonly pool: pg.Pool;
  /** For a connection outside the pool. `hangUp` reaches those too. */
  readonly clientConfig: pg.PoolConfig;
  private readonly sockets = new Set<Socket>();
  private closing?: Promise<void>;
  private readonly settings: SessionSettings;
  private prismaOnPool?: Promise<PrismaOnPool>;

  constructor(readonly url: string) {
    this.address = describeDatabase(url);
    this.clientConfig = poolConfig(url, (socket) => {
      this.sockets.add(socket.once('close', () => this.sockets.delete(socket)));
    });
    this.pool = new pg.Pool({
      ...this.clientConfig,
      onConnect: async (client) => {
        // A dropped connection also fails its next query, which is where it is handled.
        client.on('error', () => {});
        await this.settings.prepare(client);
      },
    });
    this.pool.on('error', () => {});
    this.settings = new SessionSettings(this.pool);
  }

  async query<Row extends object = Record<string, unknown>>(statement: Sql): Promise<Row[]> {
    return (await this.sendOnPool({ text: statement.text, values: statement.values })).rows;
  }

  records<Result>(work: (records: Records) => Promise<Result>): Promise<Result> {
    return this.recordsOn((statement) => this.sendOnPool(statement), work);
  }

  /** Commits when `work` returns and rolls back when it throws. */
  async transaction<Result>(work: (tx: Transaction) => Promise<Result>): Promise<Result> {
    return this.session(async (tx) => {
      await tx.script('BEGIN ISOLATION LEVEL READ COMMITTED');
      const result = await work(tx);
      await tx.script('COMMIT');
      return result;
    });
  }

  /** Lends one connection to code that begins and ends its own transaction. It is rolled back if `work` throws. */
  async session<Result>(work: (tx: Transaction) => Promise<Result>): Promise<Result> {
    const client = await this.explained(this.pool.connect());
    const sendNow = this.senderOn(client);
    let isOver = false;
    // Work that a failure left running must not reach the connection after the ROLLBACK, where it would commit by itself.
    const send: Send = (statement) =>
      isOver ? Promise.reject(new Error('The transaction has ended.')) : sendNow(statement);
    try {
      const result = await work({
        query: async ({ text, values }) => (await send({ text, values })).rows,
        records: (use) => this.recordsOn(send, use),
        script: async (text) => [await send({ text })].flat().at(-1)?.rows ?? [],
      }).finally(() => {
        isOver = true;
      });
      client.release();
      return result;
    } catch (error) {
      const isLost =
        isOutdeckError(error, 'POSTGRES_UNAVAILABLE') || !(await sendNow({ text: 'ROLLBACK' }).catch(() => undefined));
      client.release(isLost);
      throw error;
    }
  }

  /** The whole Prisma client, for the sign-in library. Everything else uses `records`. */
  async prisma(): Promise<PrismaClient> {
    return (await this.loadPrisma()).client;
  }

  /** Limits the wait for an answer. After a failover, TCP may take 15 minutes to notice. Call this before any query. */
  giveUpOnSilenceAfter(milliseconds: number): void {
    this.pool.options.query_timeout ??= milliseconds;
  }

  /** Refuses input with a character that the database's encoding lacks. Call it after a first query. */
  async requireStorable(input: unknown): Promise<void> {
    const { narrowEncoding } = this.settings;
    const [character] = narrowEncoding ? await this.explained(this.settings.unstorableIn(JSON.stringify(input))) : [];
    if (character)
      throw new OutdeckError(
        'BAD_INPUT',
        `The database's encoding, ${narrowEncoding}, has no character "${character}".`,
      );
  }

  close(): Promise<void> {
    this.closing ??= this.pool.end();
    return this.closing;
  }

  /** Closes without waiting for Postgres, which may never answer. Whatever is under way fails and is rolled back. */
  hangUp(): Promise<void> {
    const closing = this.close();
    for (const socket of this.sockets) socket.destroy();
    return closing;
  }

  /** Prisma loads on first use, so a command that reads no plain record does not pay for it. */
  private loadPrisma(): Promise<PrismaOnPool> {
    this.prismaOnPool ??= import('./prisma').then(({ PrismaOnPool }) => new PrismaOnPool(this.pool));
    return this.prismaOnPool;
  }

  private async recordsOn<Result>(send: Send, work: (records: Records) => Promise<Result>): Promise<Result> {
    return (await this.loadPrisma()).through(send, work);
  }

  private senderOn(client: pg.PoolClient): Send {
    const send = this.settings.senderOn(client);
    return (statement) => this.explained(send(statement));
  }

  /** Like `pool.query`, this drops a connection on which a statement failed: it may lead to a demoted primary. */
  private async sendOnPool(statement: pg.QueryConfig): Promise<pg.QueryResult> {
    const client = await this.explained(this.pool.connect());
    try {
      const result = await this.senderOn(client)(statement);
      client.release();
      return result;
    } catch (error) {
      client.release(true);
      throw error;
    }
  }

  private async explained<Result>(pending: Promise<Result>): Promise<Result> {
    try {
      return await pending;
    } catch (error) {
      const state = sqlState(error);
      if (state && !UNAVAILABLE.test(state)) throw error;
      throw new OutdeckError(
        'POSTGRES_UNAVAILABLE',
        `Cannot use Postgres at ${this.address}: ${describeError(error)}. Check that it runs and that its URL is right.`,
      );
    }
  }
}
