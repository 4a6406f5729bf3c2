import { join } from 'node:path';
import { call } from '@orpc/server';
import { execa } from 'execa';
import { expect } from 'vitest';
import { driveRun } from '@/lib/operations/runs/drive';
import { actionRig, counts } from './rig';

export const ADA = 'ada.lovelace+shop@example.com';
export const QUERY = `payload.email:${ADA}`;
/** Every spelling of the address has this word. */
export const TRACE = /lovelace/i;

export async function eraseRig(env = {}) {
  const t = await actionRig({ env, redisSettings: { rdbcompression: 'no' } });
  const operate = (operation, input = {}, role = 'admin') =>
    call(operation, { outbox: 'default', ...input }, t.as(role));
  const finish = async ({ id }) => {
    await driveRun(t.outbox, id, 60_000);
    return t.run('get', { id });
  };
  return {
    ...t,
    operate,
    finish,
    erase: async (q, rest) => finish(await t.act('erase', { q, ...rest })),
    /** The lines of a dump, the statistics and the keys in Redis that hold the address. DUMP gives a key's raw bytes. */
    async traces() {
      const [{ setting }] = await t.sql(`SELECT setting FROM pg_config WHERE name = 'BINDIR'`);
      const { stdout } = await execa(join(setting, 'pg_dump'), [t.env.DATABASE_URL]);
      const stats = await t.sql(`SELECT s::text AS line FROM pg_stats s WHERE schemaname = 'outdeck'`);
      const keys = await t.redis.keys('*');
      const dumps = await Promise.all(keys.map((key) => t.redis.dumpBuffer(key)));
      return [
        ...[...stdout.split('\n'), ...stats.map(({ line }) => line)].filter((line) => TRACE.test(line)),
        ...keys.filter((key, nth) => TRACE.test(key + dumps[nth]?.toString('latin1'))),
      ].map((line) => line.slice(0, 300));
    },
    async expectRightCounts() {
      const tallies = await t.sql(`
        SELECT place AS code, sum(delta)::int AS count FROM outdeck.tallies WHERE place <> 'settled' GROUP BY 1 HAVING sum(delta) <> 0`);
      const { ready: _, ...places } = await t.places();
      expect(counts(tallies)).toEqual(places);
    },
  };
}
