import sql from 'sql-template-tag';
import { describeError, OutdeckError } from '@/lib/domain/errors';
import { storableText } from '@/lib/domain/failures';
import { type Database, type Queryable, sqlState } from '../database';

export const PUBLICATION = 'outdeck';

interface Member {
  oid: number;
  name: string;
  wanted: boolean;
  published: boolean;
  /** Its rows are messages already, and wait for the relay rather than for a hand-over. */
  relayed: boolean;
}

function readMembers(db: Queryable): Promise<Member[]> {
  return db.query(sql`
    WITH wanted AS (
      SELECT unnest(ARRAY['outdeck.ready', 'outdeck.held', 'outdeck.captured']::regclass[])::oid AS oid
      UNION
      SELECT c.oid FROM outdeck.attachments a
      JOIN pg_namespace n ON n.nspname = a.table_schema
      JOIN pg_class c ON (c.relnamespace, c.relname) = (n.oid, a.table_name::name)
      WHERE a.mode = 'relaying' AND a.mapping->'marker' <> 'null'
    ), published AS (
      SELECT prrelid AS oid FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid WHERE pubname = ${PUBLICATION}
    )
    SELECT oid, oid::regclass::text AS name, wanted.oid IS NOT NULL AS wanted, published.oid IS NOT NULL AS published,
      oid IN ('outdeck.ready'::regclass, 'outdeck.held'::regclass) AS relayed
    FROM wanted FULL JOIN published USING (oid) ORDER BY name`);
}

/** Only inserts are published: publishing updates would make Postgres refuse them on a table with no primary key. */
function changesFor(members: Member[]): string[] {
  const add = members.filter((member) => !member.published).map((member) => member.name);
  const drop = members.filter((member) => !member.wanted).map((member) => member.name);
  if (add.length === members.length) {
    const options = `publish = 'insert', publish_via_partition_root = true`;
    return [`CREATE PUBLICATION ${PUBLICATION} FOR TABLE ${add.join(', ')} WITH (${options})`];
  }
  return [
    ...(add.length > 0 ? [`ALTER PUBLICATION ${PUBLICATION} ADD TABLE ${add.join(', ')}`] : []),
    ...(drop.length > 0 ? [`ALTER PUBLICATION ${PUBLICATION} DROP TABLE ${drop.join(', ')}`] : []),
  ];
}

/** Makes the publication hold Outdeck's tables and the attached ones. Gives the oids of those that the relay reads. */
export async function syncPublication(db: Database): Promise<number[]> {
  const members = await readMembers(db);
  const needed = changesFor(members).join('; ');
  if (needed) {
    await db
      .transaction(async (tx) => {
        await tx.script(`SELECT pg_advisory_xact_lock(1869968484, 7); SET LOCAL lock_timeout = '2s'`);
        for (const change of changesFor(await readMembers(tx))) await tx.script(change);
      })
      .catch((error: unknown) => {
        if (!sqlState(error)) throw error;
        throw new OutdeckError('SETUP_FAILED', `${describeError(error)}. Have a role that may do so run: ${needed};`);
      });
  }
  return members.filter((member) => member.relayed).map((member) => member.oid);
}

export async function requireLogicalWal(db: Queryable): Promise<void> {
  const [found] = await db.query<{ level: string }>(sql`SELECT current_setting('wal_level') AS level`);
  if (found?.level === 'logical') return;
  throw new OutdeckError('SETUP_FAILED', `wal_level is ${found?.level}. Set it to logical and restart Postgres.`);
}

/** Renewed with each failed attempt, so it lapses once no worker is in WAL mode. */
export async function recordWalOutage(db: Queryable, problem: string): Promise<void> {
  await db.query(sql`
    INSERT INTO outdeck.wal_outage (problem) VALUES (${storableText(problem)})
    ON CONFLICT (singleton) DO UPDATE SET problem = excluded.problem, seen_at = now()`);
}

/** With the stream up, producers need not NOTIFY. */
export async function recordWalLive(db: Queryable): Promise<void> {
  await db.query(sql`
    WITH cleared AS (DELETE FROM outdeck.wal_outage) UPDATE outdeck.outbox SET notify = false WHERE notify`);
}

export async function readWalOutage(db: Queryable): Promise<string | undefined> {
  const [outage] = await db.query<{ problem: string }>(sql`
    SELECT problem FROM outdeck.wal_outage WHERE seen_at > now() - interval '1 min'`);
  return outage?.problem;
}
