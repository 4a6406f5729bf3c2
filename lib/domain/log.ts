import { describeError, isOutdeckError } from './errors';

export type LogFields = Record<string, unknown>;

interface LogLevel {
  (message: string): void;
  (fields: LogFields, message: string): void;
}

/** The part of pino's logger that Outdeck uses. An error goes into the field `err`. */
export interface Log {
  info: LogLevel;
  warn: LogLevel;
  error: LogLevel;
  child(fields: LogFields): Log;
}

/** Drivers attach commands and settings to their errors, passwords included, so only the text is logged. */
export function loggableError(error: unknown): { code?: string; message: string; stack?: string } {
  if (isOutdeckError(error)) return { code: error.code, message: error.message };
  return { message: describeError(error), stack: error instanceof Error ? describeError(error.stack) : undefined };
}
