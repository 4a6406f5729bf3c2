// A relay with one classic flaw, named by its argument, for the checker to catch. Otherwise it is sound.
import { setTimeout as sleep } from 'node:timers/promises';
import { Queue } from 'bullmq';
import { Redis } from 'ioredis';
import pg from 'pg';

const flaw = process.argv[2];
const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
const connection = new Redis(process.env.REDIS_URL, { autoResendUnfulfilledCommands: false }).on('error', () => {});
const queues = new Map();

async function send(rows) {
  for (const name of new Set(rows.map((row) => row.queue))) {
    if (!queues.has(name)) queues.set(name, new Queue(name, { connection }));
    const jobs = rows
      .filter((row) => row.queue === name)
      .map((row) => ({ name: row.topic, data: JSON.parse(row.payload), opts: { jobId: `${row.event_id}-1` } }));
    await queues.get(name).addBulk(jobs);
  }
}

for (;;) {
  const client = await pool.connect();
  await client.query('BEGIN; SELECT pg_advisory_xact_lock(1)');
  const { rows } = await client.query(`
    WITH batch AS (SELECT id FROM outdeck.ready ORDER BY id LIMIT 200),
    taken AS (DELETE FROM outdeck.ready USING batch WHERE ready.id = batch.id RETURNING ready.id)
    SELECT queue, topic, event_id, payload FROM taken JOIN outdeck.messages USING (id) ORDER BY id`);
  if (flaw === 'marks-first') await client.query('COMMIT AND CHAIN');
  // The job id is the only guard, and it goes when the consumer removes the job.
  await send(rows);
  await client.query('COMMIT');
  client.release();
  await sleep(20);
}
