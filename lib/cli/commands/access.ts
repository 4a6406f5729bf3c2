import { text } from 'node:stream/consumers';
import { type Command, InvalidArgumentError } from 'commander';
import { type Role, roles } from '@/lib/domain/actors';
import { OutdeckError } from '@/lib/domain/errors';
import { confirmOrStop } from '../confirm';
import { operate } from '../operate';
import { printable, report, table } from '../output';

interface JsonOption {
  json?: boolean;
}

type ChangeOptions = JsonOption & { reason?: string };

/** Adds a command that works on the home database, and so has no `--outbox`. */
function homeCommand(parent: Command, nameAndArguments: string, description: string): Command {
  return parent.command(nameAndArguments).description(description).option('--json', 'print JSON');
}

function changeCommand(parent: Command, nameAndArguments: string, description: string): Command {
  return homeCommand(parent, nameAndArguments, description).option('--reason <text>', 'why, for the audit log');
}

function parseRole(typed: string): Role {
  const role = roles.find((candidate) => candidate === typed.trim().toLowerCase());
  if (role) return role;
  throw new InvalidArgumentError(`The roles are ${roles.join(', ')}.`);
}

const loadPeople = async () => (await import('@/lib/operations/people')).people;
const loadTokens = async () => (await import('@/lib/operations/tokens')).tokens;

function revokedLine(names: string[]): string[] {
  return names.length > 0 ? [`Revoked the tokens they made: ${names.join(', ')}.`] : [];
}

/** A password is never an argument, because that would show in the process list and the shell's history. */
async function readPassword(): Promise<string> {
  if (!process.stdin.isTTY) return (await text(process.stdin)).replace(/\r?\n$/, '');
  const { password } = await import('@clack/prompts');
  const typed = await password({ message: 'New password', output: process.stderr });
  if (typeof typed !== 'string') throw new OutdeckError('CONFLICT', 'Cancelled. Nothing was changed.');
  if (typed === (await password({ message: 'Once more', output: process.stderr }))) return typed;
  throw new OutdeckError('BAD_INPUT', 'The two passwords differ. Nothing was changed.');
}

async function readConsoleUrl(): Promise<string> {
  const { readSettings } = await import('@/lib/runtime/settings/read');
  const { addressSettings, consoleUrl } = await import('@/lib/runtime/settings/web');
  return consoleUrl(readSettings(addressSettings, process.env));
}

function registerUsers(user: Command): void {
  changeCommand(user, 'create <email>', 'give a person access, and print a link that signs them in once')
    .requiredOption('--role <role>', 'viewer, operator or admin', parseRole)
    .option('--password-stdin', 'read their password from standard input, and print no link')
    .action(async (email: string, options: ChangeOptions & { role: Role; passwordStdin?: boolean }) => {
      const url = await readConsoleUrl();
      const password = options.passwordStdin ? await readPassword() : undefined;
      const added = await operate({}, loadPeople(), async (people) => ({
        ...(await people.create({ email, role: options.role, password, reason: options.reason })),
        link: password ? undefined : url + (await people.link({ email })).path,
      }));
      const how = added.link ? `This link signs them in once, within a day:\n${added.link}` : `They sign in at ${url}`;
      report(options, added, () => `Added ${added.email} as ${added.role}. ${how}`);
    });

  homeCommand(user, 'list', 'list the people').action(async (options: JsonOption) => {
    report(options, await operate({}, loadPeople(), (people) => people.list()), ({ items }) => {
      if (items.length === 0) return 'Nobody has access yet. Start with: outdeck user create EMAIL --role admin';
      return table(
        ['email', 'role', 'password', 'last sign-in'],
        items.map((item) => [item.email, item.role, item.hasPassword ? 'set' : 'none', item.signedInAt ?? 'never']),
      );
    });
  });

  changeCommand(user, 'role <email>', "change a person's role, at once")
    .argument('<role>', 'viewer, operator or admin', parseRole)
    .action(async (email: string, role: Role, options: ChangeOptions) => {
      const result = await operate({}, loadPeople(), (people) =>
        people.setRole({ email, role, reason: options.reason }),
      );
      report(options, result, () => `${result.email} is ${result.changed ? 'now' : 'already'} ${role}.`);
    });

  changeCommand(
    user,
    'password <email>',
    'reset a password to one that is asked for or read from standard input',
  ).action(async (email: string, options: ChangeOptions) => {
    const password = await readPassword();
    const result = await operate({}, loadPeople(), (people) =>
      people.setPassword({ email, password, reason: options.reason }),
    );
    report(options, result, () =>
      [`Set the password of ${result.email} and ended their sessions.`, ...revokedLine(result.revokedTokens)].join(' '),
    );
  });

  changeCommand(user, 'link <email>', 'print a link that signs a person in once, within a day')
    .option('--reset-password', 'for a forgotten password: also remove it, end their sessions and revoke their tokens')
    .action(async (email: string, options: ChangeOptions & { resetPassword?: boolean }) => {
      const url = await readConsoleUrl();
      const { path, expiresAt, revokedTokens } = await operate({}, loadPeople(), (people) =>
        people.link({ email, ...options }),
      );
      if (!options.json) for (const line of revokedLine(revokedTokens)) console.error(printable(line));
      report(options, { link: url + path, expiresAt, revokedTokens }, ({ link }) => link);
    });

  changeCommand(user, 'delete <email>', 'remove a person, with their sessions and the tokens they made')
    .option('--yes', 'do not ask')
    .action(async (email: string, options: ChangeOptions & { yes?: boolean }) => {
      await confirmOrStop(`Remove ${email}, with the tokens they made?`, options);
      const result = await operate({}, loadPeople(), (people) => people.delete({ email, reason: options.reason }));
      report(options, result, () => `Removed ${result.email}.`);
    });
}

function registerTokens(token: Command): void {
  changeCommand(token, 'create', 'make a token and print it, once')
    .requiredOption('--name <name>', 'what the token is for')
    .requiredOption('--role <role>', 'viewer, operator or admin', parseRole)
    .option('--expires-in <span>', 'such as 12h or 1y (default: 90d)')
    .action(async (options: ChangeOptions & { name: string; role: Role; expiresIn?: string }) => {
      const made = await operate({}, loadTokens(), (tokens) => tokens.create(options));
      if (!options.json) console.error(`This token is shown only now. It expires at ${made.expiresAt}.`);
      report(options, made, () => made.token);
    });

  homeCommand(token, 'list', 'list the tokens').action(async (options: JsonOption) => {
    report(options, await operate({}, loadTokens(), (tokens) => tokens.list()), ({ items }) => {
      if (items.length === 0) return 'There are no tokens. Make one with: outdeck token create --name NAME --role ROLE';
      return table(
        ['id', 'name', 'role', 'token', 'made by', 'expires', 'last used'],
        items.map(({ id, name, role, hint, createdBy, expired, expiresAt, usedAt }) => [
          ...[id, name, role, `${hint}…`, createdBy],
          expired ? 'expired' : expiresAt,
          usedAt ?? 'never',
        ]),
      );
    });
  });

  changeCommand(token, 'revoke <id-or-name>', 'end a token now').action(async (id: string, options: ChangeOptions) => {
    const revoked = await operate({}, loadTokens(), (tokens) => tokens.revoke({ id, reason: options.reason }));
    report(options, revoked, () => `Revoked token ${revoked.id} (${revoked.name}).`);
  });
}

export function registerAccess(program: Command): void {
  registerUsers(program.command('user').description('manage the people who may sign in'));
  registerTokens(program.command('token').description('manage API tokens'));
}
