#!/usr/bin/env node
import { Command } from 'commander';
import { config } from 'dotenv';
import { version } from '@/package.json';
import { registerAccess } from './commands/access';
import { registerActions } from './commands/actions';
import { registerAttach } from './commands/attach';
import { registerDemo } from './commands/demo';
import { registerHealth } from './commands/health';
import { registerRelay } from './commands/relay';
import { registerRetention } from './commands/retention';
import { registerRoutes } from './commands/routes';
import { registerSearch } from './commands/search';
import { registerWeb } from './commands/web';
import { reportFailure } from './failure';

process.env.NEXT_TELEMETRY_DISABLED = '1';
process.env.CHECKPOINT_DISABLE = '1';
config({ quiet: true });

const program = new Command('outdeck')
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
  registerRoutes,
  registerRetention,
  registerAttach,
  registerAccess,
]) {
  register(program);
}

await program.parseAsync().catch(reportFailure);
