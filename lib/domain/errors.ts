/** Every error code, with the HTTP status that reports it. */
export const errorStatuses = {
  BAD_INPUT: 400,
  BAD_QUERY: 400,
  UNAUTHORIZED: 401,
  FORBIDDEN: 403,
  NOT_FOUND: 404,
  METHOD_NOT_ALLOWED: 405,
  CONFLICT: 409,
  TOO_LARGE: 413,
  TOO_MANY_REQUESTS: 429,
  BAD_SETTING: 500,
  SETUP_FAILED: 500,
  POSTGRES_UNAVAILABLE: 503,
  REDIS_UNAVAILABLE: 503,
  REDIS_MOVED: 503,
  QUEUE_REFUSED: 503,
  QUEUE_BUSY: 503,
  SCHEMA_BEHIND: 503,
  SCHEMA_AHEAD: 503,
} as const;

export type ErrorCode = keyof typeof errorStatuses;

/** A failure meant for people: its message says what was found and what to do. */
export class OutdeckError extends Error {
  override readonly name = 'OutdeckError';

  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly detail?: Readonly<Record<string, unknown>>,
  ) {
    super(message);
  }
}

/** Matches by name, because Next.js may load this module once per bundle. */
export function isOutdeckError(error: unknown, ...codes: ErrorCode[]): error is OutdeckError {
  if (!(error instanceof Error) || error.name !== 'OutdeckError') return false;
  return codes.length === 0 || codes.includes((error as OutdeckError).code);
}

/** Some libraries throw a plain object, such as the body of an HTTP error. Its other fields may hold secrets. */
function textOf(error: unknown): string {
  if (error instanceof Error) return error.message;
  if (typeof error !== 'object' || error === null) return String(error);
  return JSON.stringify(error, ['status', 'code', 'error', 'error_description', 'message']);
}

/** An error's text, with the password of any URL in it hidden. */
export function describeError(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return describeError(error.errors[0]);
  return textOf(error).replace(/(:\/\/[^\s:/@]*):\S*@/g, '$1:***@');
}

export const UPGRADE_ADVICE =
  'Install the version of Outdeck that ran the migration, or a later one, from its tarball, git URL or image. Then restart this process.';

export const NO_REDIS_URL =
  'REDIS_URL is not set. Set it to the Redis that BullMQ uses, such as redis://localhost:6379.';
