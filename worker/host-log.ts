import { isOutdeckError } from '@/lib/domain/errors';
import { type Log, type LogFields, loggableError } from '@/lib/domain/log';
import type { Logger } from './types';

type Level = 'info' | 'warn' | 'error';

const OPTION_NAMES: Record<string, string> = {
  DATABASE_URL: 'databaseUrl',
  REDIS_URL: 'redisUrl',
  OUTDECK_PREFIX: 'prefix',
  OUTDECK_WAKE: 'wake',
  'Run: outdeck migrate': 'Call migrate() first, or run: outdeck migrate',
  'Pass --keep to go on sending there too, or --replace to stop':
    'Pass { keep: true } to go on sending there too, or { replace: true } to stop',
  ' In the API, set "keep" or "replace".': '',
  'send detail.seen back as "seen"': 'pass { confirmed: true }',
};

/** Messages name settings and flags as the command line knows them. An application knows them as options. */
function withOptionNames(text: string): string {
  return Object.entries(OPTION_NAMES).reduce((worded, [from, to]) => worded.replaceAll(from, to), text);
}

export function rethrow(error: unknown): never {
  if (isOutdeckError(error)) {
    error.message = withOptionNames(error.message);
    error.stack &&= withOptionNames(error.stack);
  }
  throw error;
}

function write(logger: Logger, level: Level, { err, outbox: _, ...fields }: LogFields, message: string): unknown {
  const error = err === undefined ? undefined : loggableError(err);
  if (error) error.message = withOptionNames(error.message);
  // Loggers disagree on the order of text and fields, so only pino, which is known by this method, gets fields.
  if ('bindings' in logger) return (logger as unknown as Log)[level]({ ...fields, err: error }, `Outdeck: ${message}`);
  const details = Object.entries(fields).map(([name, value]) => ` ${name}=${JSON.stringify(value)}`);
  const line = `Outdeck: ${message}${details.join('')}${error ? `: ${error.stack ?? error.message}` : ''}`;
  if (level !== 'info') return logger[level](line);
  return 'info' in logger ? logger.info(line) : logger.log(line);
}

/** Sends Outdeck's log to the application's logger. */
export function hostLog(logger: Logger | false | undefined, context: LogFields = {}): Log {
  const at =
    (level: Level) =>
    (first: LogFields | string, message = ''): void => {
      if (logger === false || (!logger && level === 'info')) return;
      const [fields, text] = typeof first === 'string' ? [{}, first] : [first, message];
      // A logger that fails must not stop a loop, and there is nowhere left to report it.
      new Promise((resolve) => resolve(write(logger ?? console, level, { ...context, ...fields }, text))).catch(
        () => {},
      );
    };
  return {
    info: at('info'),
    warn: at('warn'),
    error: at('error'),
    child: (fields) => hostLog(logger, { ...context, ...fields }),
  };
}
