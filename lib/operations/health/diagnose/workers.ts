import type { Finding } from '@/lib/domain/findings';
import { plural } from '@/lib/domain/format';
import { isRunning, stopsRelaying, type WorkerHealth } from '@/lib/domain/health';
import { outboxPath } from '@/lib/domain/links';
import { RATE_SECONDS, totalFigures } from '../figures';
import type { Observation } from '../observe';
import { ago, backlogEvidence, outdeckCommand, secondsSince } from './wording';

const nameOf = ({ host, pid }: WorkerHealth): string => `${host} (process ${pid})`;

function noWorker(seen: Observation): Finding | undefined {
  const { schedule } = seen;
  if (schedule?.waitSeconds) return undefined;
  const [last] = seen.workers;
  const ending = last?.state === 'stopped' ? 'was stopped' : 'fell silent';
  return {
    code: 'no-worker',
    severity: 'critical',
    subject: null,
    message: 'No worker is alive, so nothing is being sent.',
    evidence: [
      ...(schedule ? [`The last moment for a scheduled drain passed ${ago(seen, schedule.deadline)}`] : []),
      last ? `The last one, on ${nameOf(last)}, ${ending} ${ago(seen, last.seenAt)}` : 'None has run in the last day',
      ...backlogEvidence(seen.totals),
    ],
    next: {
      text: schedule ? 'Check the cron job, or start a worker.' : 'Start a worker.',
      link: outboxPath(seen.outbox, 'workers'),
      command: 'outdeck worker',
    },
  };
}

function lockEvidence({ transaction, prepared }: Observation): string[] {
  if (prepared) return [`The prepared transaction ${prepared.gid} may hold a lock`];
  if (!transaction) return [];
  return [
    `Postgres process ${transaction.pid} (role ${transaction.user}) has a long transaction open, and may hold a lock`,
  ];
}

function stalledWorkers(seen: Observation, stalled: WorkerHealth[], all: boolean): Finding {
  const faults = stalled.map((worker) => ({
    worker,
    loop: worker.loops.find(stopsRelaying),
  }));
  const moved = faults.every(({ loop }) => loop?.errorCode === 'REDIS_MOVED');
  const who = `${plural(stalled.length, 'worker')} ${stalled.length === 1 ? 'is' : 'are'}`;
  return {
    code: moved ? 'redis-moved' : 'worker-stalled',
    severity: all ? 'critical' : 'warning',
    subject: null,
    message: moved ? `${who} pointed at another Redis, and sending nothing.` : `${who} alive but not progressing.`,
    evidence: [
      ...faults
        .slice(0, 3)
        .map(
          ({ worker, loop }) => `${nameOf(worker)}: ${loop?.error ?? 'its relay has not finished a pass for a while'}`,
        ),
      ...lockEvidence(seen),
      ...(all ? backlogEvidence(seen.totals) : []),
    ],
    next: {
      text: moved
        ? "Correct the worker's REDIS_URL and OUTDECK_PREFIX, or confirm the move if it is meant."
        : "Fix the worker's error, or restart it.",
      link: outboxPath(seen.outbox, 'workers'),
      command: outdeckCommand(seen.outbox, 'workers'),
    },
  };
}

/** Workers that report no fault, and yet leave a queue's due messages where they are. */
function unmovedQueues(seen: Observation, running: WorkerHealth[]): Finding | undefined {
  if (!running.some(({ startedAt }) => secondsSince(seen, startedAt) > RATE_SECONDS)) return undefined;
  const unmoved = seen.queues.filter(
    ({ lagSeconds, lastSentAt, failure }) =>
      !failure && lagSeconds > RATE_SECONDS && (!lastSentAt || secondsSince(seen, lastSentAt) > RATE_SECONDS),
  );
  const [first] = unmoved;
  if (!first) return undefined;
  return {
    code: 'worker-stalled',
    severity: 'critical',
    subject: null,
    message: `Workers are alive but not progressing on ${unmoved.length === 1 ? first.name : plural(unmoved.length, 'queue')}.`,
    evidence: [
      `Nothing was sent in the last ${RATE_SECONDS} s`,
      ...backlogEvidence(totalFigures(unmoved)),
      ...lockEvidence(seen),
    ],
    next: {
      text: "End the session that locks Outdeck's tables, or restart the workers.",
      link: outboxPath(seen.outbox, 'workers'),
      command: outdeckCommand(seen.outbox, 'workers'),
    },
  };
}

/** An outage of Redis stalls every worker, so stalled workers are then not reported. */
export function workerTrouble(seen: Observation, outage: Finding | undefined): Finding | undefined {
  const running = seen.workers.filter(isRunning);
  if (running.length === 0) return noWorker(seen);
  if (outage) return undefined;
  const stalled = running.filter(({ state }) => state === 'stalled');
  return stalled.length > 0
    ? stalledWorkers(seen, stalled, stalled.length === running.length)
    : unmovedQueues(seen, running);
}

/** Background work other than relaying that keeps failing. */
export function failingLoops({ outbox, workers, attached }: Observation): Finding | undefined {
  const explained = attached.length > 0 ? ['hand-over', 'wal'] : [];
  const failing = workers
    .filter(isRunning)
    .flatMap((worker) => worker.loops.map((loop) => ({ worker, ...loop })))
    .filter(({ name, errorCode }) => errorCode && errorCode !== 'QUEUE_REFUSED' && !explained.includes(name));
  const [first] = failing;
  if (!first) return undefined;
  return {
    code: 'loop-failing',
    severity: 'warning',
    subject: null,
    message: `Background work keeps failing: ${[...new Set(failing.map(({ name }) => name))].join(', ')}.`,
    evidence: [`${nameOf(first.worker)}: ${first.error}`],
    next: {
      text: 'Fix the error. Relaying goes on meanwhile.',
      link: outboxPath(outbox, 'workers'),
      command: outdeckCommand(outbox, 'workers'),
    },
  };
}
