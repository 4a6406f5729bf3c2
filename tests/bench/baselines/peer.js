// pg-transactional-outbox on logical replication. Its argument names its concurrency controller.
import { Queue } from 'bullmq';
import { Redis } from 'ioredis';
import outbox from 'pg-transactional-outbox';

const controllers = {
  segment: outbox.createReplicationSegmentMutexConcurrencyController,
  parallel: outbox.createReplicationFullConcurrencyController,
};
const queue = new Queue('orders', { connection: new Redis(process.env.REDIS_URL, { maxRetriesPerRequest: null }) });
const database = { connectionString: process.env.DATABASE_URL };

outbox.initializeReplicationMessageListener(
  {
    outboxOrInbox: 'outbox',
    dbListenerConfig: database,
    dbHandlerConfig: { ...database, max: 20 },
    settings: {
      dbSchema: 'public',
      dbTable: 'outbox',
      dbPublication: 'peer',
      dbReplicationSlot: 'peer',
      enableMaxAttemptsProtection: false,
      enablePoisonousMessageProtection: false,
      messageProcessingTimeoutInMs: 600_000,
    },
  },
  { handle: (message) => queue.add(message.messageType, message.payload) },
  outbox.getDisabledLogger(),
  { concurrencyStrategy: controllers[process.argv[2]]() },
);
