import type { Log } from '@/lib/domain/log';
import type { QueueServer } from '@/lib/queue/server';
import type { Database } from '@/lib/store/database';
import type { HealthCache } from './health/sharing';

/** One Postgres database and the Redis it relays to. Every operation is handed its own. */
export interface Outbox {
  name: string;
  /** A label such as `production`, shown as a badge. */
  environment: string | undefined;
  /** Payload paths that only admins may see. */
  maskedPaths: readonly string[];
  wakeOn: 'notify' | 'wal' | 'poll';
  /** Where the demo's supervisor listens, if this is the demo's outbox. A secret. */
  demo?: string | undefined;
  db: Database;
  /** The fleet's home database, which has this outbox's alerts. */
  home: Database;
  redis: QueueServer;
  health: HealthCache;
  log: Log;
}

/** All the outboxes that one process serves. */
export interface Fleet {
  outboxes: readonly Outbox[];
  /** Holds people, tokens and alert state. */
  home: Database;
  log: Log;
  /** Throws NOT_FOUND, naming the outboxes that exist. */
  outbox(name: string): Outbox;
  close(): Promise<void>;
}
