import { ORPCError } from '@orpc/server';
import { errorStatuses, isOutdeckError, OutdeckError } from '@/lib/domain/errors';
import { explainBadInput } from '@/lib/domain/input-problems';
import type { Log } from '@/lib/domain/log';

type Detail = Readonly<Record<string, unknown>> | undefined;

/** The body of every error of the HTTP API. */
interface ErrorBody {
  code: string;
  message: string;
  detail?: Detail;
}

export function noSuchPath(): OutdeckError {
  return new OutdeckError('NOT_FOUND', 'There is no such path. /api/v1/openapi.json lists them all.');
}

/** Turns any failure into a status, a code and a message. An unexpected error goes to the log, not to the caller. */
export function toApiError(thrown: unknown, log: Log): ORPCError<string, Detail> {
  const error = explainBadInput(thrown);
  if (isOutdeckError(error))
    return new ORPCError(error.code, { status: errorStatuses[error.code], message: error.message, data: error.detail });
  log.error({ err: error }, 'a request failed');
  return new ORPCError('INTERNAL', { status: 500, message: "Something went wrong. The web server's log says what." });
}

export function errorBody({ code, message, data }: ORPCError<string, unknown>): ErrorBody {
  return { code, message, detail: data as Detail };
}

/** The headers that HTTP prescribes for an error's status. */
export function errorHeaders(status: number, detail: Detail): Record<string, string> {
  if (status === 401) return { 'www-authenticate': 'Bearer' };
  if (Array.isArray(detail?.allow)) return { allow: detail.allow.join(', ') };
  return detail?.retryAfterSeconds ? { 'retry-after': String(detail.retryAfterSeconds) } : {};
}

export function errorResponse(thrown: unknown, log: Log): Response {
  const error = toApiError(thrown, log);
  return Response.json(errorBody(error), { status: error.status, headers: errorHeaders(error.status, error.data) });
}
