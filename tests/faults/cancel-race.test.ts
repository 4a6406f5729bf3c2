import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { drain } from '@/lib/operations/drain';
import { numbers, testScene } from './scene';

const [WORKERS, CALLERS, ROUNDS, PER_ROUND] = [2, 4, 25, 50];
const LEVELS = ['READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE'];
const SERIALIZATION_FAILURE = '40001';

test('10,000 cancels race their due time while workers are killed, and no answer is untrue', async () => {
  const { sql, begin, worker, enqueue, count, redis, outbox } = await testScene();
  await sql(
    `INSERT INTO outdeck.routes (pattern, like_pattern, queue) VALUES ('fan', 'fan', 'a'), ('fan', 'fan', 'b')`,
  );
  const answers: Record<string, number> = {};
  const mustRun: string[] = [];
  const callers = await Promise.all(numbers(1, CALLERS).map(() => begin('SELECT')));
  /** How far ahead events are scheduled. It follows the machine's speed, so that about half the cancels are in time. */
  let leadMs = 20;

  async function race(client, round: number): Promise<void> {
    const { rows: events } = await client.query(
      `SELECT topic, key, outdeck.enqueue(topic, '{}', 'k' || n % 7, idempotency_key => key,
                send_at => clock_timestamp() + $2 * (n % 10 + 1) / 5.0 * interval '1 ms') AS id
       FROM generate_series(1, ${PER_ROUND}) n, concat($1::text, '-', n) key, coalesce(CASE WHEN n % 9 = 0 THEN 'fan' END, 'a') topic`,
      [round, Math.ceil(leadMs)],
    );
    let results: string[] = [];
    while (results.length === 0) {
      try {
        await client.query(`BEGIN ISOLATION LEVEL ${LEVELS[round % LEVELS.length]}`);
        const { rows } = await client.query(
          `SELECT ${round % 2 ? 'outdeck.cancel(topic, key)' : 'outdeck.cancel_event(id)'} AS result
           FROM json_to_recordset($1) event (topic text, key text, id uuid)`,
          [JSON.stringify(events)],
        );
        // The transaction stays open while its events become due.
        await sleep(round % 5 === 0 ? 30 : 0);
        await client.query(round % 7 === 0 ? 'ROLLBACK' : 'COMMIT');
        results = rows.map(({ result }) => result);
      } catch (error) {
        await client.query('ROLLBACK');
        if (error.code !== SERIALIZATION_FAILURE) throw error;
      }
    }
    for (const [index, { id, topic }] of events.entries()) {
      const result = results[index] as string;
      answers[result] = (answers[result] ?? 0) + 1;
      if (result === 'cancelled' && round % 7 !== 0) continue;
      mustRun.push(`a ${id}-1`, ...(topic === 'fan' ? [`b ${id}-1`] : []));
    }
    leadMs = Math.min(
      500,
      leadMs * (results.filter((result) => result === 'cancelled').length > PER_ROUND / 2 ? 0.8 : 1.25),
    );
  }

  let round = 0;
  const workers = numbers(1, WORKERS).map(() => worker());
  await enqueue('started');
  await expect.poll(() => count('workers')).toBe(WORKERS);
  for (const victim of workers) {
    await Promise.all(
      callers.map(async (client, caller) => {
        for (const nth of numbers(1, ROUNDS)) {
          await race(client, ++round);
          if (caller > 0) continue;
          if (nth === ROUNDS - 3) victim.kill('SIGKILL');
          // For Postgres and Redis this is a worker's death: its jobs are added, and its marks are lost.
          if (nth % 3 === 0)
            await sql(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                       WHERE datname = current_database() AND application_name = 'outdeck lane'`);
        }
      }),
    );
  }
  await Promise.all(workers);
  await expect.poll(async () => (await drain(outbox)) && count(`held WHERE hold <> 'discarded'`)).toBe(0);

  expect(Object.keys(answers).toSorted()).toEqual(['cancelled', 'too-late']);
  expect(Number(answers.cancelled) + Number(answers['too-late'])).toBe(10_000);
  const jobs = async (queue: string) => (await redis.lrange(`bull:${queue}:wait`, 0, -1)).map((id) => `${queue} ${id}`);
  expect([...(await jobs('a')), ...(await jobs('b'))].toSorted()).toEqual(mustRun.toSorted());
});
