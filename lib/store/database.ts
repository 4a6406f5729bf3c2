import pg from 'pg';
import type { Sql } from 'sql-template-tag';
import { describeError, isOutdeckError, OutdeckError } from '@/lib/domain/errors';
import { describeDatabase, poolConfig } from './connection';
import type { PrismaClient } from './generated/client';
import type { PrismaOnPool, Records } from './prisma';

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
  private prismaOnPool?: Promise<PrismaOnPool>;

  constructor(readonly url: string) {
    this.address = describeDatabase(url);
    this.pool = new pg.Pool({
      ...poolConfig(url),
      onConnect: async (client) => {
        // A dropped connection also fails its next query, which is where it is handled.
        client.on('error', () => {});
        // Prisma's adapter misreads timestamptz in any other zone. PgBouncer tracks this setting per client.
        await client.query(`SET TIME ZONE 'UTC'`);
      },
    });
    this.pool.on('error', () => {});
  }

  async query<Row extends object = Record<string, unknown>>(statement: Sql): Promise<Row[]> {
    return (await this.explained(this.pool.query(statement.text, statement.values))).rows;
  }

  records<Result>(work: (records: Records) => Promise<Result>): Promise<Result> {
    return this.recordsOn(this.pool, work);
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
    try {
      const result = await work({
        query: async (statement) => (await this.explained(client.query(statement.text, statement.values))).rows,
        records: (use) => this.recordsOn(client, use),
        script: async (statements) => [await this.explained(client.query(statements))].flat().at(-1)?.rows ?? [],
      });
      client.release();
      return result;
    } catch (error) {
      const isLost =
        isOutdeckError(error, 'POSTGRES_UNAVAILABLE') || !(await client.query('ROLLBACK').catch(() => undefined));
      client.release(isLost);
      throw error;
    }
  }

  /** The whole Prisma client, for the sign-in library. Everything else uses `records`. */
  async prisma(): Promise<PrismaClient> {
    return (await this.loadPrisma()).client;
  }

  /** A server that fails over may just go silent, and TCP takes a quarter of an hour to say so. Call before first use. */
  giveUpOnSilenceAfter(milliseconds: number): void {
    this.pool.options.query_timeout ??= milliseconds;
  }

  async close(): Promise<void> {
    await this.pool.end();
  }

  /** Prisma loads on first use, so a command that reads no plain record does not pay for it. */
  private loadPrisma(): Promise<PrismaOnPool> {
    this.prismaOnPool ??= import('./prisma').then(({ PrismaOnPool }) => new PrismaOnPool(this.pool));
    return this.prismaOnPool;
  }

  private async recordsOn<Result>(
    connection: pg.Pool | pg.PoolClient,
    work: (records: Records) => Promise<Result>,
  ): Promise<Result> {
    return (await this.loadPrisma()).through((statement) => this.explained(connection.query(statement)), work);
  }

  private async explained<Result>(pending: Promise<Result>): Promise<Result> {
    try {
      return await pending;
    } catch (error) {
      const state = sqlState(error);
      if (state && !UNAVAILABLE.test(state)) throw error;
      throw new OutdeckError(
        'POSTGRES_UNAVAILABLE',
        `Cannot use Postgres at ${this.address}: ${describeError(error)}. Check that it runs and that DATABASE_URL is right.`,
      );
    }
  }
}
