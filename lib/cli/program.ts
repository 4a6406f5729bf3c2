import { Command } from 'commander';
import { version } from '@/package.json';
import { registerAccess } from './commands/access';
import { registerActions } from './commands/actions';
import { registerAttach } from './commands/attach';
import { registerConfig } from './commands/config';
import { registerDemo } from './commands/demo';
import { registerHealth } from './commands/health';
import { registerQueueControls } from './commands/queue-controls';
import { registerRelay } from './commands/relay';
import { registerRetention } from './commands/retention';
import { registerRoutes } from './commands/routes';
import { registerSearch } from './commands/search';
import { registerSubscriptions } from './commands/subscriptions';
import { registerWeb } from './commands/web';
import { guardOptions } from './options';

/** Every command. docs/cli.md is generated from it. */
export const program = new Command('outdeck')
  .description('Relays a Postgres transactional outbox into BullMQ, and lets you operate it.')
  .version(version)
  .showSuggestionAfterError()
  .exitOverride();

for (const register of [
  registerDemo,
  registerRelay,
  registerWeb,
  registerHealth,
  registerSearch,
  registerActions,
  registerQueueControls,
  registerRoutes,
  registerRetention,
  registerConfig,
  registerSubscriptions,
  registerAttach,
  registerAccess,
]) {
  register(program);
}
guardOptions(program);
