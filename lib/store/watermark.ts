import sql, { type Sql } from 'sql-template-tag';
import type { Queryable } from './database';

// Ids are drawn in one order and committed in another, so a reader cannot just go on from the highest id that it has
// seen. It can go on from a watermark: an id at or below which no open transaction can still commit a row. Starting
// there also skips the dead rows that an old snapshot keeps in the index.

export interface Watermark {
  /** Every row at or below this id has been committed or rolled back. It says nothing about settled messages. */
  settled: bigint;
  /** The same holds up to this id, except for the rows of `longWriters`, which nobody can see while they stay open. */
  provisional: bigint;
  /** The transaction ids (xid8) of writers that were already open at the reading before. */
  longWriters: string[];
}

interface Reading {
  highest: string | null;
  /** `name` tells transactions apart. `xid` is null until the transaction has written a row. */
  writers: { name: string; xid: string | null }[];
}

const lower = (a: bigint, b: bigint): bigint => (a < b ? a : b);

/** Follows the open transactions that write to one table, whose ids come from a sequence that caches no values. */
export class WatermarkReader {
  private highest = 0n;
  /** For each open writer, the highest id that was committed before it was first seen. Its own ids are above that. */
  private startedAbove = new Map<string, bigint>();

  /** `table` is its qualified name, and `highestId` a query for the highest committed id. */
  constructor(
    private readonly table: string,
    private readonly highestId: Sql,
  ) {}

  /** The result holds for statements that begin after this call. The caller's own transaction is left out. */
  async read(db: Queryable): Promise<Watermark> {
    const { highest, writers } = await this.readWriters(db).catch((error: unknown) => {
      this.forget();
      throw error;
    });
    const before = { highest: this.highest, startedAbove: this.startedAbove };
    this.highest = BigInt(highest ?? 0);
    this.startedAbove = new Map();
    const watermark: Watermark = { settled: this.highest, provisional: this.highest, longWriters: [] };
    for (const { name, xid } of writers) {
      const known = before.startedAbove.get(name) ?? (xid ? before.startedAbove.get(xid) : undefined);
      // A transaction gets another name when it is prepared. Unless its xid is known, it may be of any age.
      const start = known ?? (name.startsWith('prepared') ? 0n : before.highest);
      this.startedAbove.set(name, start);
      if (xid) this.startedAbove.set(xid, start);
      watermark.settled = lower(watermark.settled, start);
      if (known !== undefined && xid) watermark.longWriters.push(xid);
      else watermark.provisional = lower(watermark.provisional, start);
    }
    return watermark;
  }

  /** After a crash Postgres may have lost commits and draw their ids again, so earlier readings prove nothing. */
  forget(): void {
    this.highest = 0n;
    this.startedAbove.clear();
  }

  /** An INSERT locks its table before it draws an id, and the locks are read after the snapshot is taken. */
  private async readWriters(db: Queryable): Promise<Reading> {
    const [reading] = await db.query<Reading>(sql`
      WITH writer AS (
        SELECT CASE WHEN pid IS NULL THEN 'prepared ' ELSE '' END || virtualtransaction AS name,
               -- Its own xid is the oldest that it holds. The others belong to savepoints.
               max(age(transactionid)) FILTER (WHERE mode = 'ExclusiveLock') AS age
        FROM pg_locks WHERE pid IS DISTINCT FROM pg_backend_pid() GROUP BY pid, virtualtransaction
        HAVING bool_or(relation = ${this.table}::regclass AND mode = 'RowExclusiveLock'
                       AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))
      )
      SELECT (${this.highestId})::text AS highest,
             (SELECT coalesce(json_agg(json_build_object('name', name, 'xid', open.xid::text)), '[]')
              -- pg_locks has 32 bits of an xid, and the snapshot has all 64.
              FROM writer LEFT JOIN pg_snapshot_xip(pg_current_snapshot()) open(xid) ON age(open.xid::xid) = writer.age
             ) AS writers`);
    return reading as Reading;
  }
}
