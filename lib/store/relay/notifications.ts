import pg from 'pg';
import sql from 'sql-template-tag';
import type { Database } from '../database';

export interface Listener {
  /** False once the connection has dropped. */
  isOpen(): boolean;
  close(): Promise<void>;
}

/**
 * A pooler gives its clients process ids of its own. LISTEN would stay on the server connection that it lent us, and
 * bring our notifications to whoever gets that connection next.
 */
async function canListen(client: pg.Client): Promise<boolean> {
  const { rows } = await client.query<{ pid: number; isNotified: boolean }>(
    `SELECT pg_backend_pid() AS pid, current_setting('max_prepared_transactions') = '0' AS "isNotified"`,
  );
  return rows[0]?.isNotified === true && rows[0].pid === Reflect.get(client, 'processID');
}

/**
 * Returns once it is listening. `onNotification` gets a queue's name, or '' for any queue.
 * Gives nothing behind a pooler, and on a server where producers do not notify because it allows prepared transactions.
 */
export async function listen(db: Database, onNotification: (queue: string) => void): Promise<Listener | undefined> {
  await db.query(sql`UPDATE outdeck.outbox SET notify = true WHERE NOT notify`);
  const client = new pg.Client(db.clientConfig);
  let isOpen = true;
  client.on('error', () => {});
  client.on('end', () => {
    isOpen = false;
  });
  client.on('notification', ({ payload }) => onNotification(payload ?? ''));
  try {
    await client.connect();
    if (!(await canListen(client))) return void (await client.end());
    await client.query('LISTEN outdeck');
  } catch (error) {
    await client.end();
    throw error;
  }
  return { isOpen: () => isOpen, close: () => client.end() };
}
