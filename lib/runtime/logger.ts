import pino from 'pino';
import { z } from 'zod';
import { type Log, loggableError } from '@/lib/domain/log';
import { type Environment, readSettings } from './settings/read';

export const logSettings = z.object({
  OUTDECK_LOG_LEVEL: z
    .string()
    .toLowerCase()
    .pipe(z.enum(['debug', 'info', 'warn', 'error', 'silent']))
    .default('info')
    .describe('How much is logged: debug, info, warn, error or silent.'),
});

/** JSON lines on standard error, which leaves standard output to a command's result. */
export function createLogger(environment: Environment): Log {
  return pino(
    {
      level: readSettings(logSettings, environment).OUTDECK_LOG_LEVEL,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
      serializers: { err: loggableError },
    },
    process.stderr,
  );
}
