import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { dice } from './dice';

/** Each topic and the queues that must get it. */
export const TOPICS = {
  orders: ['orders'],
  payments: ['payments'],
  mail: ['mail'],
  parcels: ['parcels'],
  refunds: ['payments', 'mail'],
};
export const QUEUES = [...new Set(Object.values(TOPICS).flat())];
/** One event in seventeen fans out. */
const TOPIC_MIX = Object.keys(TOPICS).flatMap((topic) => Array(TOPICS[topic].length > 1 ? 1 : 4).fill(topic));
/** For each producer, the database that it writes to: the original or its copy. */
const PRODUCERS = [0, 0, 0, 0, 0, 0, 1];

/** One tenant has half of the events, and many keys are shared between tenants. */
const EMIT = `
  SELECT outdeck.enqueue(topic, '{"n":' || $3 + place - 1 || ',"fault-run":true}', key,
    't' || greatest(0, ($3 + place) % 40 - 20)) AS id
  FROM unnest($1::text[], $2::text[]) WITH ORDINALITY AS event (topic, key, place) ORDER BY place`;

/** Applications that write a business row and some events in each transaction, and note what they did. */
export class Producers {
  transactions = [];
  events = [];
  /** Events in transactions whose commit was acknowledged. */
  acknowledged = 0;
  private clock = 0;

  private readonly pools: pg.Pool[];

  constructor(databaseUrls: string[]) {
    this.pools = databaseUrls.map((connectionString) =>
      new pg.Pool({ connectionString }).on('error', () => {}).on('connect', (client) => client.on('error', () => {})),
    );
  }

  /** `pace` gives 'full', 'trickle', 'wait' or 'stop'. */
  async run(seed, pace) {
    for (const pool of this.pools) await pool.query('CREATE TABLE business (transaction integer PRIMARY KEY)');
    await Promise.all(
      PRODUCERS.filter((database) => database < this.pools.length).map(async (database, index) => {
        const roll = dice(seed, `producer ${index}`);
        for (let speed = pace(); speed !== 'stop'; speed = pace()) {
          if (speed === 'wait') {
            await sleep(10);
            continue;
          }
          if (speed === 'trickle') await sleep(roll.between(20, 200));
          const size = roll.between(1, speed === 'trickle' || roll.chance(0.4) ? 4 : 150);
          await this.transact(database, roll, size).catch(() => sleep(100));
        }
      }),
    );
    await Promise.all(this.pools.map((pool) => pool.end()));
  }

  /** The business rows say which transactions committed, also where the reply to COMMIT was lost. */
  async settle(sql) {
    const written = new Set((await sql('SELECT transaction FROM business')).map((row) => row.transaction));
    const counts = { committed: written.size, rolledBack: 0, inDoubtCommitted: 0, inDoubtRolledBack: 0 };
    this.transactions.forEach((transaction, number) => {
      transaction.committed = written.has(number);
      if (transaction.fate === 'in doubt') counts[transaction.committed ? 'inDoubtCommitted' : 'inDoubtRolledBack']++;
      else if (transaction.committed !== (transaction.fate === 'committed')) {
        throw new Error(`Postgres contradicts its reply: transaction ${number} was ${transaction.fate}.`);
      } else if (!transaction.committed) counts.rolledBack++;
    });
    return counts;
  }

  private async transact(database, roll, size) {
    const client = await this.pools[database].connect();
    const transaction = {
      database,
      fate: 'rolled back',
      emittedAt: this.clock++,
      committedAt: Number.POSITIVE_INFINITY,
    };
    const number = this.transactions.push(transaction) - 1;
    try {
      await client.query(`BEGIN; INSERT INTO business VALUES (${number})`);
      const first = roll.between(1, size);
      await this.emit(client, roll, number, first);
      // Other transactions take higher ids and commit meanwhile.
      if (roll.chance(0.03)) await sleep(roll.between(20, 600));
      if (size > first) await this.emit(client, roll, number, size - first);

      if (roll.chance(0.08)) await client.query('ROLLBACK');
      else {
        transaction.fate = 'in doubt';
        await client.query('COMMIT');
        Object.assign(transaction, { fate: 'committed', committedAt: this.clock++ });
        this.acknowledged += size;
      }
      client.release();
    } catch (error) {
      client.release(true);
      throw error;
    }
  }

  private async emit(client, roll, transaction, count) {
    // The two databases share no key, since nothing orders the events of one against the other's.
    const { database } = this.transactions[transaction];
    const events = Array.from({ length: count }, () => {
      const topic = roll.pick(TOPIC_MIX);
      // A few hot keys that all producers contend for, many quiet ones, and some events without a key.
      const key = roll.chance(0.1) ? null : `${database}-${roll.between(1, roll.chance(0.5) ? 8 : 2_000)}`;
      return { transaction, topic, key, queues: TOPICS[topic] };
    });
    const firstNumber = this.events.push(...events) - count;
    const { rows } = await client.query(EMIT, [events.map((e) => e.topic), events.map((e) => e.key), firstNumber]);
    events.forEach((event, index) => {
      event.id = rows[index].id;
    });
  }
}
