import { hostname, userInfo } from 'node:os';
import type { AnyRouter, RouterClient } from '@orpc/server';
import type { OperationContext } from '@/lib/operations/operation';
import type { Fleet } from '@/lib/operations/outbox';
import type { CommonOptions } from './options';

/** A container may run under a user id that has no name. */
function userName(): string {
  try {
    return process.env.USER || userInfo().username;
  } catch {
    return `uid-${process.getuid?.()}`;
  }
}

/**
 * Opens the outboxes for `work`, and names the one that `--outbox` chose, or the first. `migrate`, `worker` and `drain`
 * use this directly: they are processes, with no counterpart in the console or the API. `reset` reads an address here.
 */
export async function withFleet<Result>(
  options: CommonOptions,
  work: (fleet: Fleet, outbox: string) => Promise<Result>,
): Promise<Result> {
  const fleet = (await import('@/lib/runtime/fleet')).openFleet(process.env);
  try {
    return await work(fleet, options.outbox ?? fleet.outboxes[0]?.name ?? 'default');
  } finally {
    await fleet.close();
  }
}

/**
 * How a command calls operations. `work` gets a client for one group of them, which is loaded only when its command
 * runs. The client acts as an admin, because whoever holds the database URL can do anything.
 */
export async function operate<Group extends AnyRouter, Result>(
  options: CommonOptions,
  loading: Promise<Group>,
  work: (client: RouterClient<Group>, outbox: string) => Promise<Result>,
): Promise<Result> {
  const [{ createRouterClient }, group] = await Promise.all([import('@orpc/server'), loading]);
  return withFleet(options, (fleet, outbox) => {
    const context: OperationContext = {
      fleet,
      actor: { kind: 'cli', name: `${userName()}@${hostname()}`, role: 'admin' },
    };
    return work(createRouterClient<AnyRouter, object>(group, { context }) as RouterClient<Group>, outbox);
  });
}

/** Aborts on the first SIGINT or SIGTERM. A second one of the same kind ends the process at once. */
export function stopSignal(): AbortSignal {
  const stop = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => stop.abort());
  return stop.signal;
}
