import type { RouterClient } from '@orpc/server';
import { type Command, InvalidArgumentError } from 'commander';
import { type Role, roles } from '@/lib/domain/actors';
import type { Router } from '@/lib/operations/router';
import { withSession } from '../../session';

export interface JsonOption {
  json?: boolean;
}

/** Adds a command that works on the home database, and so has no `--outbox`. */
export function homeCommand(parent: Command, nameAndArguments: string, description: string): Command {
  return parent.command(nameAndArguments).description(description).option('--json', 'print JSON');
}

export function parseRole(typed: string): Role {
  const role = roles.find((candidate) => candidate === typed.trim().toLowerCase());
  if (role) return role;
  throw new InvalidArgumentError(`The roles are ${roles.join(', ')}.`);
}

export async function withAccess<Result>(
  work: (client: RouterClient<Pick<Router, 'people' | 'tokens'>>) => Promise<Result>,
): Promise<Result> {
  const { createRouterClient } = await import('@orpc/server');
  const { people } = await import('@/lib/operations/people');
  const { tokens } = await import('@/lib/operations/tokens');
  return withSession({}, ({ as }) => work(createRouterClient({ people, tokens }, as)));
}
