import { realpath } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { findProgram } from '@/lib/demo/services/programs';
import type { BenchDatabase } from './rig';

/** A pgbench script. Each `:name` in it is sent as a parameter. */
export interface Load {
  script: string;
  variables?: Record<string, string>;
}

export interface Pace {
  clients?: number;
  /** Either how long to run, or how many commits to make. */
  seconds?: number;
  commits?: number;
  /** Commits a second. Without it, as many as possible. */
  rate?: number;
}

/** New connections are a fifth slower in their first second, while Postgres fills their caches. */
export const STEADY_SECONDS = 8;
export const PAYLOAD = JSON.stringify({ orderId: 93, shop: 'mugshop', total: 42.5, note: 'x'.repeat(170) });
export const ORDERS = 'CREATE TABLE orders (id bigserial PRIMARY KEY, shop text NOT NULL, total numeric NOT NULL)';

/** An application's transaction: it writes a row to `ORDERS`, whose id is `:id`, and then its events. */
export function withOrder(statement: string, variables: Record<string, string> = { payload: PAYLOAD }): Load {
  const order = `INSERT INTO orders (shop, total) VALUES ('mugshop', 42.5) RETURNING id \\gset`;
  return { script: ['BEGIN;', order, `${statement};`, 'COMMIT;'].join('\n'), variables };
}

export const ONE_ENQUEUE = withOrder(`SELECT outdeck.enqueue('orders', :payload::text, :id)`);
export const ONE_INSERT = withOrder(`INSERT INTO outbox (topic, payload, key) VALUES ('orders', :payload, :id)`);

/** Runs a load with the pgbench that ships with Postgres. Node clients would be the bottleneck themselves. */
export async function pgbench(
  db: BenchDatabase,
  { script, variables = {} }: Load,
  { clients = 32, seconds, commits = 0, rate }: Pace,
): Promise<{ commits: number; rate: number }> {
  const program = join(dirname(await realpath(await findProgram('postgres'))), 'pgbench');
  const args = [
    ...['--no-vacuum', '--protocol=prepared', '--file=-', `--client=${clients}`],
    seconds ? `--time=${seconds}` : `--transactions=${Math.ceil(commits / clients)}`,
    ...(rate ? [`--rate=${rate}`] : []),
    ...Object.entries(variables).map(([name, value]) => `--define=${name}=${value}`),
  ];
  const { stdout } = await execa(program, [...args, db.url], { input: script, env: { LC_ALL: 'C' } });
  return {
    commits: Number(/actually processed: (\d+)/.exec(stdout)?.[1]),
    rate: Number(/tps = ([\d.]+)/.exec(stdout)?.[1]),
  };
}
