import pg from 'pg';
import type { Sql } from 'sql-template-tag';
import { describeError, isOutdeckError, OutdeckError } from '@/lib/domain/errors';
import { describeDatabase, poolConfig } from './connection';
import type { PrismaClient } from './generated/client';

/** A pool or an open transaction. `bigint` and `numeric` columns arrive as strings. */
export interface Queryable {
  query<Row extends object = Record<string, unknown>>(statement: Sql): Promise<Row[]>;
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
  private prismaClient?: Promise<PrismaClient>;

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

  /** Prisma on the same pool. It loads on first use, which spares the worker and most commands its start-up. */
  prisma(): Promise<PrismaClient> {
    this.prismaClient ??= import('./prisma').then(({ prismaOn }) => prismaOn(this.pool));
    return this.prismaClient;
  }

  /** A server that fails over may just go silent, and TCP takes a quarter of an hour to say so. Call before first use. */
  giveUpOnSilenceAfter(milliseconds: number): void {
    this.pool.options.query_timeout ??= milliseconds;
  }

  async close(): Promise<void> {
    await this.pool.end();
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
