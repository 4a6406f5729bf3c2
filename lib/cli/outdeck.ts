#!/usr/bin/env node
import { loadEnvFile } from '@/lib/runtime/files';
import { reportFailure } from './failure';
import { program } from './program';

process.env.NEXT_TELEMETRY_DISABLED = '1';
process.env.CHECKPOINT_DISABLE = '1';

try {
  loadEnvFile();
  await program.parseAsync();
} catch (error) {
  reportFailure(error);
}
