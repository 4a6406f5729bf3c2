import pino, { type Logger } from 'pino';
import { z } from 'zod';
import { describeError, isOutdeckError } from '@/lib/domain/errors';
import { type Environment, readSettings } from './settings/read';

export const logSettings = z.object({
  OUTDECK_LOG_LEVEL: z
    .string()
    .toLowerCase()
    .pipe(z.enum(['debug', 'info', 'warn', 'error', 'silent']))
    .default('info')
    .describe('How much is logged: debug, info, warn, error or silent.'),
});

/** Drivers attach commands and settings to their errors, passwords included, so only the text is logged. */
function loggableError(error: unknown): object {
  if (isOutdeckError(error)) return { code: error.code, message: error.message };
  return { message: describeError(error), stack: error instanceof Error ? describeError(error.stack) : undefined };
}

/** JSON lines on standard error, which leaves standard output to a command's result. */
export function createLogger(environment: Environment): Logger {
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
