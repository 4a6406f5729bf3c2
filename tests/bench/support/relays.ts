import { handTunedBacklog, outdeckBacklog } from './backlogs';
import { megabytes, timeArrivals } from './measure';
import { baseline, CLI } from './rig';

const sentCount = async (db) =>
  (
    await db.sql(
      `SELECT coalesce(sum(delta), 0)::int AS sent FROM outdeck.tallies WHERE place = 'sent' AND queue LIKE 'orders%'`,
    )
  )[0].sent;

/** Starts a worker and times it until the backlog is in Redis and marked. */
export async function timeWorker(db, shape, command = [CLI, 'worker']) {
  const worker = db.start(command);
  const rate = await timeArrivals(db, shape, async () => (await sentCount(db)) >= shape.count);
  return { rate, megabytes: megabytes(worker.pid, 'VmHWM') };
}

export const outdeckDrain = (rig, shape) => () => rig.on(outdeckBacklog(shape), (db) => timeWorker(db, shape));

export const embeddedDrain = (rig, shape) => () =>
  rig.on(outdeckBacklog(shape), (db) => timeWorker(db, shape, [baseline('embedded')]));

/** Its last UPDATE is not waited for, which flatters it a little. */
export const handTunedDrain = (rig, shape, loops) => () =>
  rig.on(handTunedBacklog(shape), async (db) => {
    db.start([baseline('hand-tuned'), String(loops)]);
    return { rate: await timeArrivals(db, shape) };
  });
