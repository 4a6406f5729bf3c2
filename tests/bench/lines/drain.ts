import { openPeerSlot, peerInsert, peerTable, rowsSql, STANDARD, scaled } from '../support/backlogs';
import { alternate, timeArrivals } from '../support/measure';
import { embeddedDrain, handTunedDrain, outdeckDrain } from '../support/relays';
import { printRow } from '../support/report';
import { baseline, startRig } from '../support/rig';

const PEER_BACKLOG = { ...STANDARD, count: scaled(5_000) };

const peerDrain = (rig, controller) => () =>
  rig.on(peerTable, async (db) => {
    await openPeerSlot(db);
    await db.sql(peerInsert(rowsSql(PEER_BACKLOG)));
    db.start([baseline('peer'), controller]);
    return { rate: await timeArrivals(db, PEER_BACKLOG) };
  });

export async function drain(rig) {
  const logical = await startRig({ wal_level: 'logical' });
  const { keyed, embedded, oneKey, keyless, threeLoops, oneLoop, segment, parallel } = await alternate({
    keyed: outdeckDrain(rig, STANDARD),
    embedded: embeddedDrain(rig, STANDARD),
    threeLoops: handTunedDrain(rig, STANDARD, 3),
    oneKey: outdeckDrain(rig, { ...STANDARD, keys: 1 }),
    oneLoop: handTunedDrain(rig, STANDARD, 1),
    keyless: outdeckDrain(rig, { ...STANDARD, keys: 0 }),
    segment: peerDrain(logical, 'segment'),
    parallel: peerDrain(logical, 'parallel'),
  }).finally(() => logical.stop());
  printRow('200,000 on 1,000 keys, beside three loops', '/s', keyed.rate, threeLoops.rate, { atLeast: 2 });
  printRow('the same, beside the peer', '/s', keyed.rate, Math.max(segment.rate, parallel.rate), { atLeast: 40 });
  printRow('the same by outdeck-relay, beside outdeck worker', '/s', embedded.rate, keyed.rate, { atLeast: 0.9 });
  printRow('one key, beside one loop', '/s', oneKey.rate, oneLoop.rate, { atLeast: 2 });
  printRow('keyless, beside one loop', '/s', keyless.rate, oneLoop.rate, { atLeast: 2 });
}

async function besideThreeLoops(rig, work, change, target, rounds = undefined) {
  const shape = { ...STANDARD, ...change };
  const { ours, theirs } = await alternate(
    { ours: outdeckDrain(rig, shape), theirs: handTunedDrain(rig, shape, 3) },
    rounds,
  );
  printRow(work, '/s', ours.rate, theirs.rate, target);
  return ours;
}

export async function shapes(rig) {
  await besideThreeLoops(rig, '100 queues', { queues: 100 }, { atLeast: 1.5 });
  await besideThreeLoops(rig, '20,000 payloads of 10 kB', { count: scaled(20_000), bytes: 10_000 }, { atLeast: 1.5 });
}

export async function large(rig) {
  const huge = await besideThreeLoops(
    rig,
    'a backlog of 2 million (one round)',
    { count: scaled(2_000_000) },
    { atLeast: 1.5 },
    1,
  );
  const { usual, heavy } = await alternate({
    usual: outdeckDrain(rig, STANDARD),
    heavy: outdeckDrain(rig, { ...STANDARD, count: 50, bytes: 5_000_000 }),
  });
  printRow('peak memory at 2 million, beside 200,000', ' MB', huge.megabytes, usual.megabytes, {
    atMost: 1.2,
    under: 300,
  });
  printRow('peak memory with 50 payloads of 5 MB', ' MB', heavy.megabytes, undefined, { under: 300 });
}

/** Shapes that nothing was tuned on. */
export async function untuned(rig) {
  await besideThreeLoops(rig, '70,000 of 1.3 kB, skewed over 7 queues', {
    count: scaled(70_000),
    bytes: 1_300,
    queues: 7,
    skew: true,
  });
  await besideThreeLoops(rig, '60,000, a key each, over 1,500 queues', {
    count: scaled(60_000),
    keys: 60_000,
    queues: 1_500,
  });
  await besideThreeLoops(rig, '3,000 of 90 kB', { count: scaled(3_000), bytes: 90_000 });
}
