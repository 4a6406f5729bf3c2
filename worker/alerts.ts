import pTimeout from 'p-timeout';
import { deliverNotices } from '@/lib/operations/alerts/channels';
import type { AlertPolicy } from '@/lib/operations/alerts/evaluate';
import { AlertWatcher } from '@/lib/operations/alerts/watcher';
import type { Fleet } from '@/lib/operations/outbox';
import { every, type Loop, Scheduler } from './scheduler';

const EVALUATE_MS = 4_500;
const DELIVER_MS = 2_000;
/** The web server's queries have no time limit, so a connection that drops in silence would stop a loop for long. */
const GIVE_UP = { milliseconds: 120_000, message: 'The home database has gone silent.' };

/**
 * Raises and delivers alerts until `signal` aborts, with a loop for each outbox and each channel. The web server runs
 * this as well as the workers, so that an alert still goes out when every worker is dead.
 */
export function runAlerts(fleet: Fleet, policy: AlertPolicy, signal: AbortSignal): Promise<void> {
  const watching = fleet.outboxes.map((outbox): Loop => {
    const watcher = new AlertWatcher(fleet, outbox, policy);
    return {
      ...every(`alerts of ${outbox.name}`, EVALUATE_MS, () => pTimeout(watcher.pass(), GIVE_UP)),
      stop: () => watcher.releaseLease(),
    };
  });
  const delivering = policy.channels.map((channel) =>
    every(`alerts to ${channel.name}`, DELIVER_MS, () => pTimeout(deliverNotices(fleet, channel), GIVE_UP)),
  );
  return new Scheduler(fleet.log).run([...watching, ...delivering], signal);
}
