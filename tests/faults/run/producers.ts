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
/** One event in seventeen fans out. */
const TOPIC_MIX = Object.keys(TOPICS).flatMap((topic) => Array(TOPICS[topic].length > 1 ? 1 : 4).fill(topic));
const PRODUCERS = 6;

const EMIT = `
  SELECT outdeck.enqueue(topic, '{"n":' || $3 + place - 1 || ',"fault-run":true}', key) AS id
  FROM unnest($1::text[], $2::text[]) WITH ORDINALITY AS event (topic, key, place) ORDER BY place`;

/** Applications that write a business row and some events in each transaction, and note what they did. */
export class Producers {
  transactions = [];
  events = [];
  /** Events in transactions whose commit was acknowledged. */
  acknowledged = 0;
  private clock = 0;

  constructor(databaseUrl) {
    this.pool = new pg.Pool({ connectionString: databaseUrl, max: PRODUCERS }).on('error', () => {});
    this.pool.on('connect', (client) => client.on('error', () => {}));
  }

  /** `pace` gives 'full', 'trickle', 'wait' or 'stop'. */
  async run(seed, pace) {
    await this.pool.query('CREATE TABLE ledger (transaction integer PRIMARY KEY)');
    await Promise.all(
      Array.from({ length: PRODUCERS }, async (_, index) => {
        const roll = dice(seed, `producer ${index}`);
        for (let speed = pace(); speed !== 'stop'; speed = pace()) {
          if (speed === 'wait') {
            await sleep(10);
            continue;
          }
          if (speed === 'trickle') await sleep(roll.between(20, 200));
          const size = roll.between(1, speed === 'trickle' || roll.chance(0.4) ? 4 : 150);
          await this.transact(roll, size).catch(() => sleep(100));
        }
      }),
    );
    await this.pool.end();
  }

  /** The ledger says which transactions committed, also where the reply to COMMIT was lost. */
  async settle(sql) {
    const ledger = new Set((await sql('SELECT transaction FROM ledger')).map((row) => row.transaction));
    const counts = { committed: ledger.size, rolledBack: 0, inDoubtCommitted: 0, inDoubtRolledBack: 0 };
    this.transactions.forEach((transaction, number) => {
      transaction.committed = ledger.has(number);
      if (transaction.fate === 'in doubt') counts[transaction.committed ? 'inDoubtCommitted' : 'inDoubtRolledBack']++;
      else if (transaction.committed !== (transaction.fate === 'committed')) {
        throw new Error(`Postgres contradicts its reply: transaction ${number} was ${transaction.fate}.`);
      } else if (!transaction.committed) counts.rolledBack++;
    });
    return counts;
  }

  private async transact(roll, size) {
    const client = await this.pool.connect();
    const transaction = { fate: 'rolled back', emittedAt: this.clock++, committedAt: Number.POSITIVE_INFINITY };
    const number = this.transactions.push(transaction) - 1;
    try {
      await client.query(`BEGIN; INSERT INTO ledger VALUES (${number})`);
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
    const events = Array.from({ length: count }, () => {
      const topic = roll.pick(TOPIC_MIX);
      // A few hot keys that all producers contend for, many quiet ones, and some events without a key.
      const key = roll.chance(0.1) ? null : `k${roll.between(1, roll.chance(0.5) ? 8 : 2_000)}`;
      return { transaction, topic, key, queues: TOPICS[topic] };
    });
    const firstNumber = this.events.push(...events) - count;
    const { rows } = await client.query(EMIT, [events.map((e) => e.topic), events.map((e) => e.key), firstNumber]);
    events.forEach((event, index) => {
      event.id = rows[index].id;
    });
  }
}
