import { hostname } from 'node:os';
import type { Outbox } from '@/lib/operations/outbox';
import { reportAlive, reportStopped } from '@/lib/operations/relay/membership';
import { version } from '@/package.json';
import type { Loop } from './loop';
import type { Progress } from './progress';

function beat(progress: Progress, outbox: Outbox): Parameters<typeof reportAlive>[1] {
  const { sent, loops } = progress.of(outbox.name);
  return { id: progress.workerId, host: hostname(), pid: process.pid, version, sent, loops };
}

export function heartbeatLoop(progress: Progress): Loop {
  return {
    name: 'heartbeat',
    everyMs: 3_000,
    pass: ({ outbox }) => reportAlive(outbox, beat(progress, outbox)).then(() => undefined),
  };
}

export function sendLastHeartbeat(progress: Progress, outbox: Outbox): Promise<void> {
  return reportStopped(outbox, beat(progress, outbox));
}
