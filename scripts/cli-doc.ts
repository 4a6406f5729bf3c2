import { writeFileSync } from 'node:fs';
import type { Command } from 'commander';
import { execaSync } from 'execa';
import { program } from '@/lib/cli/program';

const INTRODUCTION = `# The command line

<!-- generated from lib/cli by: npm run docs -->

This is what \`outdeck COMMAND --help\` prints, for every command. The commands read their [settings](settings.md) from
the environment, and act as an admin. Where a command's first line shows them, \`--outbox\` picks one of several outboxes
and \`--json\` prints JSON in the shapes of the [HTTP API](api.md).`;

/** Options that nearly every command has. They are explained once, above. */
const COMMON = ['--outbox', '--json', '--help'];

function visibleCommands(parent: Command): Command[] {
  return parent
    .createHelp()
    .visibleCommands(parent)
    .filter((command) => parent.commands.includes(command))
    .flatMap((command) => [command, ...visibleCommands(command)]);
}

function fullName(command: Command): string {
  return command.parent ? `${fullName(command.parent)} ${command.name()}` : command.name();
}

/** The examples and notes that a command adds with `addHelpText`, which commander only ever prints. */
function addedHelp(command: Command): string {
  let printed = '';
  command.configureOutput({ writeOut: (text) => (printed += text) }).outputHelp();
  return printed.replace(command.helpInformation(), '').trim();
}

function section(command: Command): string {
  const help = command.createHelp();
  const options = help.visibleOptions(command);
  const common = options.filter(({ long = '' }) => COMMON.includes(long));
  const rows = [
    ...help.visibleArguments(command).map((argument) => [argument.name(), help.argumentDescription(argument)]),
    ...options
      .filter((option) => !common.includes(option))
      .map((option) => [option.flags, help.optionDescription(option)]),
  ];
  const width = Math.max(...rows.map(([term = '']) => term.length));
  const flags = common.filter(({ long }) => long !== '--help').map((option) => ` [${option.flags}]`);
  const usage = `${fullName(command)} ${command.usage()}`.replace(rows.length > 0 ? '' : ' [options]', '');
  const lines = [usage + flags.join(''), ...rows.map(([term = '', meaning]) => `  ${term.padEnd(width)}  ${meaning}`)];
  const description = command.description();
  return [
    `${command.parent === program ? '##' : '###'} ${fullName(command).replace('outdeck ', '')}`,
    `${description.charAt(0).toUpperCase()}${description.slice(1)}.`,
    `\`\`\`text\n${[lines.join('\n'), addedHelp(command)].join('\n\n').trim()}\n\`\`\``,
  ].join('\n\n');
}

/** docs/cli.md, made afresh from the commands' own descriptions. */
export function currentCliDoc(): string {
  const input = [INTRODUCTION, ...visibleCommands(program).map(section)].join('\n\n');
  return execaSync({ input, preferLocal: true, stripFinalNewline: false })`biome format --stdin-file-path docs/cli.md`
    .stdout;
}

if (process.argv[1] === import.meta.filename)
  writeFileSync(new URL('../docs/cli.md', import.meta.url), currentCliDoc());
