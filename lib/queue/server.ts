import { once } from 'node:events';
import type { Queue } from 'bullmq';
import { describeError, isOutdeckError, NO_REDIS_URL, OutdeckError } from '@/lib/domain/errors';
import { createRedisClient, parseRedisUrl, type RedisClient, type RedisTarget } from './redis-url';

const CONNECT_TIMEOUT_MS = 3_000;
const COMMAND_TIMEOUT_MS = 8_000;
/** Redis allows neither proto-max-bulk-len nor client-query-buffer-limit to be lower than 1 MB. */
const SMALLEST_BULK_LIMIT = 1_000_000;
/** Replies that are about one queue's keys, where the rest of Redis may be well. */
const QUEUE_FAULT = /WRONGTYPE|NOPERM|CROSSSLOT|not an integer/;
const HASH_TAG_ADVICE =
  "On Redis Cluster a queue's keys need a hash tag: set OUTDECK_PREFIX or the route's --prefix to the consumers' prefix, such as {bull}, or route to a queue named like {orders}.";
/** The next step for each kind of reason. The first match counts. */
const ADVICE: ReadonlyArray<readonly [RegExp, string]> = [
  [/^OOM/, 'It is full: free some memory or raise maxmemory.'],
  [/NOAUTH|WRONGPASS/, 'Check the user and password in REDIS_URL.'],
  [/altnames/, 'Use a host name that its certificate lists, or give one with ssl_servername in REDIS_URL.'],
  [
    /alert.*certificate|certificate required/,
    'It wants a client certificate: add ssl_certfile and ssl_keyfile to REDIS_URL.',
  ],
  [/certificate/, 'If a private authority signed it, add ssl_ca_certs=FILE to REDIS_URL.'],
  [/^MOVED/, 'It is a cluster: start REDIS_URL with redis+cluster://.'],
  [/cluster support disabled/, 'It is not a cluster: start REDIS_URL with redis://.'],
  [/ECONNRESET|EPIPE|is closed/, 'It hung up. If it wants TLS or a client certificate, use rediss:// or ssl_certfile.'],
  [/^READONLY/, 'It is a replica: point REDIS_URL at the primary.'],
];

/** One outbox's Redis. It connects on first use, and fails fast instead of queueing while Redis is away. */
export class QueueServer {
  /** The outbox's marker, once this process has seen that this is the outbox's own Redis. */
  verifiedMarker: string | undefined;
  /** The queues that have a prefix of their own, as last read from Postgres. A `Lane` names its own. */
  queuePrefixes = new Map<string, string>();
  private largestAccepted = SMALLEST_BULK_LIMIT;
  private parsed?: RedisTarget;
  private client?: RedisClient;
  private firstAttempt?: Promise<unknown>;
  private lastError?: unknown;
  private isClosed = false;
  private readonly queues = new Map<string, Queue>();

  constructor(
    readonly url: string | undefined,
    readonly prefix: string,
  ) {}

  /** Commands that only need Postgres run without a Redis URL, so its absence is reported on use. */
  get target(): RedisTarget {
    if (this.url) this.parsed ??= parseRedisUrl(this.url);
    if (this.parsed) return this.parsed;
    throw new OutdeckError('REDIS_UNAVAILABLE', NO_REDIS_URL);
  }

  prefixOf(queue: string): string {
    return this.queuePrefixes.get(queue) ?? this.prefix;
  }

  /** Runs Redis commands, and turns any failure into REDIS_UNAVAILABLE or QUEUE_REFUSED. */
  async use<Result>(work: (client: RedisClient) => Promise<Result>): Promise<Result> {
    const client = this.connection();
    await this.firstAttempt;
    if (client.status !== 'ready') throw this.explain(this.lastError ?? 'the connection is closed');
    try {
      return await work(client);
    } catch (error) {
      throw this.explain(error);
    }
  }

  /** Like `use`, with BullMQ's own handle on a queue. */
  useQueue<Result>(name: string, work: (queue: Queue) => Promise<Result>): Promise<Result> {
    return this.use(async (connection) => {
      const { Queue } = await import('bullmq');
      const prefix = this.prefixOf(name);
      let queue = this.queues.get(name);
      if (queue?.opts.prefix !== prefix) {
        // Without skipMetasUpdate, making a Queue overwrites its owner's settings.
        queue = new Queue(name, { connection, prefix, skipMetasUpdate: true, skipVersionCheck: true });
        queue.on('error', () => {});
        this.queues.set(name, queue);
      }
      return work(queue);
    });
  }

  surelyAccepts(bytes: number): boolean {
    return bytes <= this.largestAccepted;
  }

  /**
   * Whether Redis takes a value of this many bytes. It hangs up on one that is too large, which would fail every
   * queue's commands, so a size that it has not taken yet is tried on a connection of its own.
   */
  async accepts(bytes: number): Promise<boolean> {
    const trial = new QueueServer(this.url, this.prefix);
    const send = (size: number): Promise<unknown> =>
      trial.use((client) => client.eval('return 1', 0, Buffer.alloc(size)));
    try {
      await send(0);
      const isTaken = await send(bytes).then(Boolean, () => false);
      // If Redis itself has gone away, this throws, and the size is not to blame.
      if (isTaken) this.largestAccepted = bytes;
      else await this.use((client) => client.ping());
      return isTaken;
    } finally {
      trial.close();
    }
  }

  close(): void {
    this.isClosed = true;
    this.client?.disconnect();
  }

  private connection(): RedisClient {
    if (this.client) return this.client;
    if (this.isClosed) throw this.explain('this client was closed');
    const client = createRedisClient(this.target, {
      connectTimeout: CONNECT_TIMEOUT_MS,
      commandTimeout: COMMAND_TIMEOUT_MS,
      socketTimeout: COMMAND_TIMEOUT_MS,
      // Where Redis is away, closing keeps the process alive for this long.
      disconnectTimeout: 100,
      retryStrategy: (attempt) => Math.min(attempt * 100, 1_000),
      // A command whose reply was lost may have run. It fails, and the receipt tells what happened.
      enableOfflineQueue: false,
      autoResendUnfulfilledCommands: false,
      maxRetriesPerRequest: 0,
      // After a failover, the old address may be a replica.
      reconnectOnError: (error) => error.message.includes('READONLY'),
    });
    client.setMaxListeners(0);
    client.on('error', (error: unknown) => {
      // A cluster's own error says only that no node answered.
      this.lastError = (error as { lastNodeError?: unknown }).lastNodeError ?? error;
    });
    client.on('ready', () => {
      this.lastError = undefined;
      this.largestAccepted = SMALLEST_BULK_LIMIT;
    });
    this.firstAttempt = once(client, 'ready', { signal: AbortSignal.timeout(CONNECT_TIMEOUT_MS) }).catch(() => {
      this.lastError ??= 'it did not answer in time';
    });
    this.client = client;
    return client;
  }

  private explain(error: unknown): OutdeckError {
    if (isOutdeckError(error)) return error;
    const reason = describeError(error).replace(/ script: .*|\.$/s, '');
    if (QUEUE_FAULT.test(reason)) {
      const advice = reason.includes('CROSSSLOT') ? ` ${HASH_TAG_ADVICE}` : '';
      return new OutdeckError('QUEUE_REFUSED', `Redis refused the queue's keys: ${reason}.${advice}`);
    }
    const advice = ADVICE.find(([kind]) => kind.test(reason))?.[1] ?? 'Check that it runs and that REDIS_URL is right.';
    return new OutdeckError('REDIS_UNAVAILABLE', `Cannot use Redis at ${this.target.address}: ${reason}. ${advice}`, {
      reason,
    });
  }
}
