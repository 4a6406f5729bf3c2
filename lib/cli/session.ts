import type { Command } from 'commander';

export interface CommonOptions {
  outbox?: string;
  json?: boolean;
}

/** Adds a command that works on one outbox and can report in JSON. */
export function outboxCommand(parent: Command, nameAndArguments: string): Command {
  return parent
    .command(nameAndArguments)
    .option('--outbox <name>', 'the outbox to use (default: the first)')
    .option('--json', 'print JSON');
}
