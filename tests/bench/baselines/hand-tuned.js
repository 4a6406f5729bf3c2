// The relay that a careful team writes by hand. Its argument is the number of concurrent loops.
import { setTimeout as sleep } from 'node:timers/promises';
import { Queue } from 'bullmq';
import { Redis } from 'ioredis';
import pg from 'pg';

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
const connection = new Redis(process.env.REDIS_URL, { maxRetriesPerRequest: null });
const queues = new Map();

function queueOf(topic) {
  if (!queues.has(topic)) queues.set(topic, new Queue(topic, { connection }));
  return queues.get(topic);
}

async function relay() {
  const client = await pool.connect();
  for (;;) {
    await client.query('BEGIN');
    const { rows } = await client.query(
      'SELECT id, topic, payload FROM outbox WHERE sent_at IS NULL ORDER BY id LIMIT 1000 FOR UPDATE SKIP LOCKED',
    );
    const jobs = new Map();
    for (const { topic, payload } of rows) {
      if (!jobs.has(topic)) jobs.set(topic, []);
      jobs.get(topic).push({ name: topic, data: payload });
    }
    await Promise.all([...jobs].map(([topic, some]) => queueOf(topic).addBulk(some)));
    await client.query('UPDATE outbox SET sent_at = now() WHERE id = ANY ($1)', [rows.map((row) => row.id)]);
    await client.query('COMMIT');
    if (rows.length === 0) await sleep(50);
  }
}

await Promise.all(Array.from({ length: Number(process.argv[2]) }, relay));
