import { QueueServer } from './server';

interface Reader {
  server: QueueServer;
  lastId: string;
  reading?: Promise<void> | undefined;
}

/** Waits for jobs to move, by reading the stream in which BullMQ notes each step of a queue's jobs. */
export class QueueActivity {
  private readonly readers = new Map<string, Reader>();

  constructor(private readonly redis: QueueServer) {}

  /** Returns when one of the queues has moved since the last call, or after `waitMs`. */
  async next(queues: readonly string[], waitMs: number): Promise<void> {
    await Promise.race(queues.map((queue) => this.read(queue, waitMs)));
  }

  close(): void {
    for (const { server } of this.readers.values()) server.close();
  }

  /** A blocking read takes up its connection, and on Redis Cluster it may name only one queue. */
  private read(queue: string, waitMs: number): Promise<void> {
    const reader = this.readers.get(queue) ?? {
      server: new QueueServer(this.redis.url, this.redis.prefix),
      lastId: '0',
    };
    this.readers.set(queue, reader);
    reader.reading ??= this.advance(reader, queue, waitMs).finally(() => {
      reader.reading = undefined;
    });
    return reader.reading;
  }

  private async advance(reader: Reader, queue: string, waitMs: number): Promise<void> {
    const stream = await this.redis.useQueue(queue, async (handle) => handle.toKey('events'));
    await reader.server.use(async (client) => {
      if (!(await client.xread('COUNT', 1, 'BLOCK', waitMs, 'STREAMS', stream, reader.lastId))) return;
      const [newest] = await client.xrevrange(stream, '+', '-', 'COUNT', 1);
      reader.lastId = newest?.[0] ?? reader.lastId;
    });
  }
}
