import { isOutdeckError, OutdeckError } from '../errors';
import type { Span } from './terms';

/** What is wrong with a query, where, and how to mend it. It is the `detail` of a BAD_QUERY error. */
export interface QueryProblem extends Span {
  problem: string;
  hint: string;
}

export function badQuery({ start, end }: Span, problem: string, hint: string): OutdeckError {
  return new OutdeckError('BAD_QUERY', `${problem} ${hint}`, { start, end, problem, hint });
}

export function queryProblemOf(error: unknown): QueryProblem | undefined {
  return isOutdeckError(error, 'BAD_QUERY') ? (error.detail as QueryProblem | undefined) : undefined;
}
