import type { Command } from 'commander';
import { registerBulkActions } from './actions/bulk';
import { registerEdit } from './actions/edit';
import { registerRuns } from './actions/runs';

export function registerActions(program: Command): void {
  registerBulkActions(program);
  registerEdit(program);
  registerRuns(program.command('run').description('watch and control retries, replays and purges'));
}
