// The public types of outdeck-relay. They import nothing, because the package ships no other declarations.

type Write = (message: string) => unknown;

/** `console`, a pino or winston logger, or Nest's `Logger`, which has `log` in place of `info`. */
export type Logger = { warn: Write; error: Write } & ({ info: Write } | { log: Write });

export interface DatabaseOptions {
  /** Required. The type allows undefined so that `process.env.DATABASE_URL` can be passed as it is. */
  databaseUrl: string | undefined;
  /** By default, warnings and errors go to the console. `false` logs nothing. */
  logger?: Logger | false | undefined;
}

export interface OutboxOptions extends DatabaseOptions {
  /** The Redis that BullMQ uses. Required. */
  redisUrl: string | undefined;
  /** BullMQ's key prefix, `bull` by default. */
  prefix?: string | undefined;
  /**
   * By default OUTDECK_ENVIRONMENT. `reset` refuses to run in production, and on an outbox whose relay runs in
   * production. Without either, it goes by its own NODE_ENV.
   */
  environment?: string | undefined;
}

export interface RelayOptions extends OutboxOptions {
  /** How the relay learns of new events, `notify` by default. */
  wake?: 'notify' | 'wal' | 'poll' | undefined;
  /** With `false`, the relay works only during `drain()`. */
  background?: boolean | undefined;
}

export interface DrainOptions {
  /** Send at most this many messages, oldest first. */
  limit?: number | undefined;
  /** How long to go on sending as consumers make room, on ordered, fair and back-pressured queues. `30s` by default. */
  wait?: string | undefined;
  /** How often a cron job drains, such as `5m`. A missed drain is then reported. `1h` by default. */
  every?: string | undefined;
}

export interface DrainResult {
  /** How many messages this relay has sent since its last drain, or since it started. */
  sent: number;
  /** Due messages that are still in Postgres, on queues that are not paused. */
  left: number;
  /** The queues that refused their jobs. Their messages stay pending. */
  refusals: { queue: string; error: string }[];
  /** The attached tables whose rows could not be handed over. */
  failedTables: { table: string; error: string }[];
}

export interface Relay {
  /** Sends what is due now. It rejects if Postgres or Redis cannot be used. */
  drain(options?: DrainOptions): Promise<DrainResult>;
  /** Lets the work in hand commit, then closes every connection. It never rejects, and may be called again. */
  stop(): Promise<void>;
}

export interface MigrateResult {
  /** The names of the migrations that this call applied. */
  applied: string[];
}

type Removal = boolean | number | { age?: number; count?: number };

export interface Route {
  /** Each gets a message of its own. */
  queues: string[];
  /** The name of its jobs. By default, their topic. */
  jobName?: string;
  /** BullMQ's key prefix for its queues. By default, the outbox's. */
  prefix?: string;
  /** BullMQ's job options. */
  options?: {
    attempts?: number;
    backoff?: { type: string; delay?: number; jitter?: number };
    priority?: number;
    removeOnComplete?: Removal;
    removeOnFail?: Removal;
  };
  /** A larger payload becomes stuck. Bytes, or a size such as `256 KiB`. */
  maxBytes?: number | string | null;
}

export interface QueueSettings {
  ordered?: boolean;
  onFailure?: 'block' | 'skip';
  fair?: boolean;
  /** How long a job may stay unfinished, such as `5m`. */
  finishWithin?: string;
  /** Messages stay in Postgres while this many jobs wait. */
  limit?: number | null;
}

/** What the file of `outdeck apply` holds. Routes and retention rules go by topic pattern. */
export interface Subscriptions {
  routes?: Record<string, Route>;
  queues?: Record<string, QueueSettings>;
  retention?: { keep?: string; rules?: Record<string, string> };
  config?: {
    maxPayloadBytes?: number | string;
    idempotencyWindow?: string;
    overdueAfter?: string;
    keepCompletedJobs?: string;
  };
}

export interface ApplyOptions {
  /** What the subscriptions do not name is deleted, or returns to its default. */
  prune?: boolean;
  /** Where a new route matches a topic that has a queue of its own: go on sending there too, or stop. */
  keep?: boolean;
  replace?: boolean;
  /** Allows a change that deletes history or releases blocked messages. */
  confirmed?: boolean;
  /** Only say what would change. */
  dryRun?: boolean;
}

export interface ApplyResult {
  changes: {
    kind: 'route' | 'queue' | 'retention' | 'config';
    name: string | null;
    action: 'add' | 'change' | 'remove';
    fields: { field: string; from: string | null; to: string | null }[];
  }[];
  warnings: string[];
}

/** What a reset deleted. `interruptedJobs` were still running after a second's wait. */
export interface ResetResult {
  messages: number;
  idempotencyKeys: number;
  inboxRows: number;
  jobs: number;
  interruptedJobs: number;
}

type Identifier = string | number | bigint;

/** Selects events. Each field that is given must match, and may not be undefined. */
export interface EventFilter {
  /** A name, or a topic from `defineTopic`. */
  topic?: string | { readonly name: string };
  queue?: string;
  key?: Identifier;
  tenant?: Identifier;
  /** The id that `emit` gave. */
  id?: string;
  /** An object matches a payload that has at least its fields. */
  payload?: unknown;
}

/** An event on one of its queues. */
export interface TestEvent {
  id: string;
  topic: string;
  queue: string;
  payload: unknown;
  key: string | null;
  tenant: string | null;
  headers: Record<string, string>;
  /** Null unless it is still scheduled. */
  sendAt: Date | null;
  /** `sent`: its job has not finished. `removed`: someone removed its job from BullMQ. */
  state: 'scheduled' | 'pending' | 'sent' | 'completed' | 'removed' | 'stuck' | 'cancelled' | 'discarded';
}

/** A check that fails rejects with an AssertionError, which lists the events that are there instead. */
export interface TestKit {
  /** The matching events, oldest first, cancelled ones included. It checks nothing. */
  events(filter?: EventFilter): Promise<TestEvent[]>;
  /** Checks that a matching event has been committed and not cancelled. It does not wait. */
  emitted(filter?: EventFilter): Promise<TestEvent[]>;
  /** Relays, and waits until the jobs of all matching events have completed: for 4 seconds at most, by default. */
  consumed(filter?: EventFilter, options?: { timeoutMs?: number | undefined }): Promise<TestEvent[]>;
  /** Sends the matching scheduled events now, in the order of their times, and gives their number. Fails if there is none. */
  makeDue(filter?: EventFilter): Promise<number>;
  /** Empties the outbox and the inbox beside it, and removes the outbox's jobs. Routes and settings stay. */
  reset(): Promise<void>;
  /** Closes the kit's connections. */
  stop(): Promise<void>;
}
