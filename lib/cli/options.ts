import { type Command, InvalidArgumentError } from 'commander';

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

/** Reads an option such as `--limit 10,000`. */
export function wholeNumber(text: string): number {
  if (!/^(\d{1,10}|\d{1,3}([,_]\d{3}){1,3})$/.test(text.trim())) throw new InvalidArgumentError('Give a whole number.');
  return Number(text.replace(/[,_]/g, ''));
}

/**
 * Refuses two mistakes that Commander accepts, and that would silently change what a command does:
 * `--reason $EMPTY --dry-run` takes the flag for the reason, and a second `--query` replaces the first.
 */
export function guardOptions(command: Command): void {
  const flags = command.options.flatMap(({ short, long }) => [short, long]);
  for (const option of command.options.filter(({ required, variadic }) => required && !variadic)) {
    let earlier: string | undefined;
    command.on(`option:${option.name()}`, (value: string) => {
      if (flags.includes(value)) command.error(`error: ${option.long} needs a value, and ${value} follows it.`);
      if (earlier !== undefined && earlier !== value)
        command.error(`error: ${option.long} is given twice. Give it once, with all that it should say.`);
      earlier = value;
    });
  }
  command.commands.forEach(guardOptions);
}
