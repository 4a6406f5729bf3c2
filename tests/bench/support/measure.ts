import { readdirSync, readFileSync } from 'node:fs';
import { queuesOf } from './backlogs';
import { until } from './rig';

const ROUNDS = Number(process.env.OUTDECK_BENCH_ROUNDS ?? 3);

export const quantile = (values, share) => values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1];

/** Runs the contenders in turn, round after round, and gives each one's medians. */
export async function alternate(contenders, rounds = ROUNDS) {
  const samples = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]));
  for (let round = 0; round < Math.min(rounds, ROUNDS); round++) {
    for (const [name, run] of Object.entries(contenders)) samples[name].push(await run());
  }
  const medians = (runs) =>
    Object.keys(runs[0]).map((figure) => [
      figure,
      quantile(
        runs.map((run) => run[figure]),
        0.5,
      ),
    ]);
  return Object.fromEntries(Object.entries(samples).map(([name, runs]) => [name, Object.fromEntries(medians(runs))]));
}

/** From Linux's /proc. A process that has ended counts as 0. */
export function cpuSeconds(pid) {
  try {
    const ran = (task) => Number.parseInt(readFileSync(`/proc/${pid}/task/${task}/schedstat`, 'utf8'), 10);
    return readdirSync(`/proc/${pid}/task`).reduce((sum, task) => sum + ran(task), 0) / 1e9;
  } catch (error) {
    if (error.code === 'ENOENT' || error.code === 'ESRCH') return 0;
    throw error;
  }
}

/** A process's resident memory: `VmRSS` now, or `VmHWM` at its peak. */
export function megabytes(pid, field) {
  return Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024;
}

const COUNT = `local jobs = 0 for _, key in ipairs(KEYS) do jobs = jobs + redis.call('LLEN', key) end return jobs`;
const TICK_OFF = `for _, id in ipairs(redis.call('LRANGE', KEYS[1] .. 'wait', ARGV[1], ARGV[1] + 49999)) do
  redis.call('SETBIT', KEYS[2], string.match(redis.call('HGET', KEYS[1] .. id, 'data'), '"n": ?(%d+)'), 1) end`;

/** Throws unless every message of the backlog has exactly one job. */
async function checkArrivals(redis, shape) {
  let jobs = 0;
  for (const queue of queuesOf(shape)) {
    const length = await redis.llen(`bull:${queue}:wait`);
    for (let from = 0; from < length; from += 50_000) await redis.eval(TICK_OFF, 2, `bull:${queue}:`, 'arrived', from);
    jobs += length;
  }
  const distinct = await redis.bitcount('arrived');
  if (jobs !== shape.count || distinct !== shape.count)
    throw new Error(`${jobs} jobs, ${distinct} distinct, for ${shape.count} messages.`);
}

/** Messages per second from the first job in Redis until the last is there and `isMarked`. Start-up is timed apart. */
export async function timeArrivals({ redis }, shape, isMarked = async () => true) {
  const keys = queuesOf(shape).map((queue) => `bull:${queue}:wait`);
  const count = () => redis.eval(COUNT, keys.length, keys);
  let first = 0;
  await until(async () => {
    first = await count();
    return first > 0;
  }, 2);
  const startedAt = performance.now();
  await until(async () => (await count()) >= shape.count, 15);
  await until(isMarked, 5);
  const rate = ((shape.count - first) / (performance.now() - startedAt)) * 1000;
  await checkArrivals(redis, shape);
  return rate;
}
