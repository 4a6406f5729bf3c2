import pg from 'pg';
import sql from 'sql-template-tag';
import { poolConfig } from '../connection';
import type { Database } from '../database';

export interface Listener {
  /** False once the connection has dropped. */
  isOpen(): boolean;
  close(): Promise<void>;
}

/** Returns once it is listening. `onNotice` gets a queue's name, or '' for any queue. */
export async function listen(db: Database, onNotice: (queue: string) => void): Promise<Listener> {
  await db.query(sql`UPDATE outdeck.outbox SET notify = true WHERE NOT notify`);
  const client = new pg.Client(poolConfig(db.url));
  let isOpen = true;
  client.on('error', () => {});
  client.on('end', () => {
    isOpen = false;
  });
  client.on('notification', ({ payload }) => onNotice(payload ?? ''));
  try {
    await client.connect();
    await client.query('LISTEN outdeck');
  } catch (error) {
    await client.end();
    throw error;
  }
  return { isOpen: () => isOpen, close: () => client.end() };
}
