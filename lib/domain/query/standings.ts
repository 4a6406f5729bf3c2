import type { Cause, State } from '../states';
import { type Query, termsOn, type Wait } from './terms';

interface Meaning {
  state: State;
  cause: Cause | null;
  waiting: Wait | null;
}

/** Every way a message can stand: where its row is, and whether it has waited too long there. */
export const standings = {
  ready: { state: 'pending', cause: null, waiting: 'due' },
  scheduled: { state: 'pending', cause: null, waiting: 'scheduled' },
  retrying: { state: 'pending', cause: null, waiting: 'retrying' },
  'ready-overdue': { state: 'stuck', cause: 'overdue', waiting: null },
  'scheduled-overdue': { state: 'stuck', cause: 'overdue', waiting: null },
  'retrying-overdue': { state: 'stuck', cause: 'overdue', waiting: null },
  failed: { state: 'stuck', cause: 'failed', waiting: null },
  blocked: { state: 'stuck', cause: 'blocked', waiting: null },
  consumer: { state: 'stuck', cause: 'consumer', waiting: null },
  sent: { state: 'sent', cause: null, waiting: null },
  discarded: { state: 'discarded', cause: null, waiting: null },
} as const satisfies Record<string, Meaning>;
export type Standing = keyof typeof standings;

export const allStandings = Object.keys(standings) as Standing[];

/** The standings that a query's state, cause and waiting terms leave open. */
export function allowedStandings(query: Query): Standing[] {
  const terms = termsOn(query, 'state', 'cause', 'waiting');
  return allStandings.filter((standing) =>
    terms.every((term) => term.values.some((value) => value === standings[standing][term.field]) !== term.negated),
  );
}

/** The causes that a query asks for by name. */
export function namedCauses(query: Query): Cause[] {
  return termsOn(query, 'cause').flatMap((term) => (term.negated ? [] : term.values));
}
