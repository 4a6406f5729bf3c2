import { randomUUID } from 'node:crypto';
import { LogicalReplicationService, PgoutputPlugin } from 'pg-logical-replication';
import type { Database } from '../database';
import { PUBLICATION } from './publication';

const PING_MS = 4_000;
/** After this long without a word from the other side, Postgres drops the slot and the worker the connection. */
const SILENCE_MS = 12_000;

export interface StreamEvents {
  started(): void;
  /** A transaction that inserted into these published tables has committed. */
  committed(tables: ReadonlySet<number>): void;
}

/** The library acknowledges one byte more than it is given, and Postgres cannot shut down until the two are equal. */
function byteBefore(lsn: string): string {
  const [high = 0n, low = 0n] = lsn.split('/').map((half) => BigInt(`0x${half}`));
  const position = (high << 32n) + low - 1n;
  return `${(position >> 32n).toString(16)}/${(position & 0xffffffffn).toString(16)}`;
}

/** pgoutput on a slot that lives only as long as its connection, so a dead worker holds no WAL. */
function temporarySlotPlugin(events: StreamEvents): Parameters<LogicalReplicationService['subscribe']>[0] {
  const pgoutput = new PgoutputPlugin({ protoVersion: 1, publicationNames: [PUBLICATION] });
  const tables = new Set<number>();
  return {
    name: pgoutput.name,
    options: pgoutput.options,
    async start(client, slot, lsn) {
      await client.query(`SELECT set_config(name, '${SILENCE_MS}', false) FROM pg_settings
                          WHERE name IN ('wal_sender_timeout', 'idle_session_timeout')`);
      await client.query(`CREATE_REPLICATION_SLOT ${slot} TEMPORARY LOGICAL pgoutput NOEXPORT_SNAPSHOT`);
      return pgoutput.start(client, slot, lsn);
    },
    // Only the kind of message and its table matter, so no row is ever decoded.
    parse(message) {
      const kind = message.toString('latin1', 0, 1);
      if (kind === 'I') tables.add(message.readUInt32BE(1));
      if (kind !== 'C') return;
      events.committed(tables);
      tables.clear();
    },
  };
}

/** Follows the log until `signal` aborts. Rejects when the connection or the slot is lost. */
export async function followWal(db: Database, events: StreamEvents, signal: AbortSignal): Promise<void> {
  const service = new LogicalReplicationService(db.clientConfig, {
    acknowledge: { auto: false, timeoutSeconds: 0 },
  });
  const finished = new AbortController();
  let ping: NodeJS.Timeout | undefined;
  let heardAt = Date.now();
  // Keep-alives name the end of the log that was read, so the slot moves on while other tables are written.
  let readUpTo: string | undefined;
  const acknowledge = (askForReply: boolean): void =>
    void service.acknowledge(byteBefore(readUpTo ?? '0/1'), askForReply);

  await new Promise<void>((resolve, reject) => {
    signal.addEventListener('abort', () => resolve(), { signal: finished.signal });
    if (signal.aborted) return resolve();
    service.on('error', reject);
    service.on('data', () => {
      heardAt = Date.now();
    });
    service.on('heartbeat', (lsn, _time, replyWanted) => {
      [readUpTo, heardAt] = [lsn, Date.now()];
      if (replyWanted) acknowledge(false);
    });
    service.on('start', () => {
      heardAt = Date.now();
      ping = setInterval(() => {
        if (Date.now() - heardAt > SILENCE_MS) reject(new Error('Postgres stopped answering on the stream.'));
        else acknowledge(true);
      }, PING_MS);
      events.started();
    });
    service
      .subscribe(temporarySlotPlugin(events), `outdeck_${randomUUID().replaceAll('-', '')}`)
      .then(() => reject(new Error('Postgres ended the stream.')), reject);
  }).finally(async () => {
    finished.abort();
    clearInterval(ping);
    await service.stop();
  });
}
