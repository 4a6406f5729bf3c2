// An application that does nothing but run the built package.
import { startRelay } from '../../../worker/dist/index.mjs';

const relay = await startRelay({ databaseUrl: process.env.DATABASE_URL, redisUrl: process.env.REDIS_URL });
await relay.drain();
