import { startRelay } from 'outdeck-relay';

const relay = await startRelay({
  databaseUrl: process.env.DATABASE_URL,
  redisUrl: process.env.REDIS_URL,
  background: false,
});
try {
  const { sent, left } = await relay.drain({ every: '15m' });
  console.log(`Sent ${sent}, ${left} left.`);
} finally {
  await relay.stop();
}
