import { once } from 'node:events';
import pg from 'pg';
import sql from 'sql-template-tag';
import { poolConfig } from '../connection';
import type { Database } from '../database';

/** Calls `onNotice` with a queue's name, or with '' for any queue, until the connection drops or `signal` aborts. */
export async function listen(db: Database, onNotice: (queue: string) => void, signal: AbortSignal): Promise<void> {
  await db.query(sql`UPDATE outdeck.outbox SET notify = true WHERE NOT notify`);
  const client = new pg.Client(poolConfig(db.url));
  client.on('error', () => {});
  client.on('notification', ({ payload }) => onNotice(payload ?? ''));
  try {
    await client.connect();
    await client.query('LISTEN outdeck');
    await once(client, 'end', { signal });
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    await client.end();
  }
}
