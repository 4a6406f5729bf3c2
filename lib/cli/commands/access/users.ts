import { text } from 'node:stream/consumers';
import type { Command } from 'commander';
import type { Role } from '@/lib/domain/actors';
import { OutdeckError } from '@/lib/domain/errors';
import { confirmOrStop } from '../../confirm';
import { report, table } from '../../output';
import { homeCommand, type JsonOption, parseRole, withAccess } from './client';

/** Never an argument, which would show in the process list and the shell's history. */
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

export function registerUsers(user: Command): void {
  homeCommand(user, 'create <email>', 'give a person access, and print a link that signs them in once')
    .requiredOption('--role <role>', 'viewer, operator or admin', parseRole)
    .option('--password-stdin', 'read their password from standard input, and print no link')
    .action(async (email: string, options: JsonOption & { role: Role; passwordStdin?: boolean }) => {
      const url = await readConsoleUrl();
      const password = options.passwordStdin ? await readPassword() : undefined;
      const added = await withAccess(async ({ people }) => ({
        ...(await people.create({ email, role: options.role, password })),
        link: password ? undefined : url + (await people.link({ email })).path,
      }));
      const how = added.link ? `This link signs them in once, within a day:\n${added.link}` : `They sign in at ${url}`;
      report(options, added, () => `Added ${added.email} as ${added.role}. ${how}`);
    });

  homeCommand(user, 'list', 'list the people').action(async (options: JsonOption) => {
    report(options, await withAccess(({ people }) => people.list()), ({ items }) => {
      if (items.length === 0) return 'Nobody has access yet. Start with: outdeck user create EMAIL --role admin';
      return table(
        ['email', 'role', 'password', 'last sign-in'],
        items.map((item) => [item.email, item.role, item.hasPassword ? 'set' : 'none', item.signedInAt ?? 'never']),
      );
    });
  });

  homeCommand(user, 'role <email>', "change a person's role, at once")
    .argument('<role>', 'viewer, operator or admin', parseRole)
    .action(async (email: string, role: Role, options: JsonOption) => {
      const result = await withAccess(({ people }) => people.setRole({ email, role }));
      report(options, result, () => `${result.email} is ${result.changed ? 'now' : 'already'} ${role}.`);
    });

  homeCommand(user, 'password <email>', 'set a password, asked for or read from standard input').action(
    async (email: string, options: JsonOption) => {
      const password = await readPassword();
      const result = await withAccess(({ people }) => people.setPassword({ email, password }));
      report(options, result, () => `Set the password of ${result.email} and ended their sessions.`);
    },
  );

  homeCommand(user, 'link <email>', 'print a link that signs a person in once, within a day')
    .option('--reset-password', 'also remove their password and end their sessions')
    .action(async (email: string, options: JsonOption & { resetPassword?: boolean }) => {
      const url = await readConsoleUrl();
      const { path, expiresAt } = await withAccess(({ people }) => people.link({ email, ...options }));
      report(options, { link: url + path, expiresAt }, ({ link }) => link);
    });

  homeCommand(user, 'delete <email>', 'remove a person, with their sessions and the tokens they made')
    .option('--yes', 'do not ask')
    .action(async (email: string, options: JsonOption & { yes?: boolean }) => {
      await confirmOrStop(`Remove ${email}, with the tokens they made?`, options);
      const result = await withAccess(({ people }) => people.delete({ email }));
      report(options, result, () => `Removed ${result.email}.`);
    });
}
