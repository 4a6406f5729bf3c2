import type { Command } from 'commander';
import { registerTokens } from './access/tokens';
import { registerUsers } from './access/users';

export function registerAccess(program: Command): void {
  registerUsers(program.command('user').description('manage the people who may sign in'));
  registerTokens(program.command('token').description('manage API tokens'));
}
