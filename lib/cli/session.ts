import { hostname, userInfo } from 'node:os';
import type { Command } from 'commander';
import type { OperationContext } from '@/lib/operations/operation';
import type { Environment } from '@/lib/runtime/settings/read';

export interface CommonOptions {
  outbox?: string;
  json?: boolean;
}

export interface Session {
  /** Pass as the last argument of oRPC's `call`. */
  as: { context: OperationContext };
  /** The outbox that `--outbox` names, or the first. */
  outbox: string;
}

/** Adds a command that works on one outbox and can report in JSON. */
export function outboxCommand(parent: Command, nameAndArguments: string): Command {
  return parent
    .command(nameAndArguments)
    .option('--outbox <name>', 'the outbox to use (default: the first)')
    .option('--json', 'print JSON');
}

/** A container may run under a user id that has no name. */
function userName(): string {
  try {
    return process.env.USER || userInfo().username;
  } catch {
    return `uid-${process.getuid?.()}`;
  }
}

/** Whoever holds the database URL can do anything, so the command line acts as an admin. */
export async function withSession<Result>(
  options: CommonOptions,
  work: (session: Session) => Promise<Result>,
  environment: Environment = process.env,
): Promise<Result> {
  const { openFleet } = await import('@/lib/runtime/fleet');
  const fleet = openFleet(environment);
  const name = `${userName()}@${hostname()}`;
  try {
    const outbox = options.outbox ?? fleet.outboxes[0]?.name ?? 'default';
    return await work({ outbox, as: { context: { fleet, actor: { kind: 'cli', name, role: 'admin' } } } });
  } finally {
    await fleet.close();
  }
}
