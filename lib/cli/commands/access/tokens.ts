import type { Command } from 'commander';
import type { Role } from '@/lib/domain/actors';
import { report, table } from '../../output';
import { homeCommand, type JsonOption, parseRole, withAccess } from './client';

export function registerTokens(token: Command): void {
  homeCommand(token, 'create', 'make a token and print it, once')
    .requiredOption('--name <name>', 'what the token is for')
    .requiredOption('--role <role>', 'viewer, operator or admin', parseRole)
    .option('--expires-in <span>', 'such as 12h or 1y (default: 90d)')
    .action(async (options: JsonOption & { name: string; role: Role; expiresIn?: string }) => {
      const made = await withAccess(({ tokens }) => tokens.create(options));
      if (!options.json) console.error(`This token is shown only now. It expires at ${made.expiresAt}.`);
      report(options, made, () => made.token);
    });

  homeCommand(token, 'list', 'list the tokens').action(async (options: JsonOption) => {
    report(options, await withAccess(({ tokens }) => tokens.list()), ({ items }) => {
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

  homeCommand(token, 'revoke <id-or-name>', 'end a token now').action(async (id: string, options: JsonOption) => {
    const revoked = await withAccess(({ tokens }) => tokens.revoke({ id }));
    report(options, revoked, () => `Revoked token ${revoked.id} (${revoked.name}).`);
  });
}
