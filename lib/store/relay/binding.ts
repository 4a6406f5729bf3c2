import sql from 'sql-template-tag';
import type { Queryable } from '../database';

const REMEMBERED_ADDRESSES = 40;

export interface Binding {
  outboxId: string;
  /** Names this run of Postgres and this database in it. */
  server: string;
  /** Null until the first relay. */
  marker: string | null;
  prefix: string | null;
  /** Every name and run id under which the bound Redis was seen, the latest first. */
  addresses: string[];
  watchedAgoMs: number | null;
  /** Each queue that has a prefix of its own, with that prefix. */
  queuePrefixes: [string, string][];
}

export async function readBinding(db: Queryable): Promise<Binding> {
  const [binding] = await db.query<Binding>(sql`
    SELECT o.id AS "outboxId", outdeck.server_id() AS server, b.marker, b.prefix, coalesce(b.addresses, '{}') AS addresses,
           date_part('epoch', now() - b.watched_at) * 1000 AS "watchedAgoMs",
           ARRAY(SELECT ARRAY[queue, prefix] FROM outdeck.lanes WHERE prefix IS NOT NULL) AS "queuePrefixes"
    FROM outdeck.outbox o LEFT JOIN outdeck.redis_binding b ON true`);
  return binding as Binding;
}

export async function bindFirst(db: Queryable, prefix: string, addresses: string[]): Promise<void> {
  await db.query(sql`
    INSERT INTO outdeck.redis_binding (marker, prefix, addresses) VALUES (gen_random_uuid(), ${prefix}, ${addresses})
    ON CONFLICT DO NOTHING`);
}

/** The new marker makes every worker that still has the old Redis stop. */
export async function rebind(db: Queryable, prefix: string, addresses: string[]): Promise<void> {
  await db.query(sql`DELETE FROM outdeck.redis_binding`);
  await bindFirst(db, prefix, addresses);
}

export async function rememberAddresses(db: Queryable, marker: string, addresses: string[]): Promise<void> {
  await db.query(sql`
    UPDATE outdeck.redis_binding 
    SET addresses = (${addresses}::text[] || ARRAY(SELECT a FROM unnest(addresses) a WHERE a <> ALL (${addresses})))[:${REMEMBERED_ADDRESSES}]
    WHERE marker = ${marker}`);
}

/** Gives nothing if the outbox has just moved to another Redis. */
export async function noteWatched(
  db: Queryable,
  marker: string,
): Promise<Pick<Binding, 'outboxId' | 'server'> | undefined> {
  const [binding] = await db.query<Pick<Binding, 'outboxId' | 'server'>>(sql`
    UPDATE outdeck.redis_binding SET watched_at = now() WHERE marker = ${marker}
    RETURNING (SELECT id FROM outdeck.outbox) AS "outboxId", outdeck.server_id() AS server`);
  return binding;
}
