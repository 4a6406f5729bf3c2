import { z } from 'zod';
import { OutdeckError } from '@/lib/domain/errors';
import { likelyMeant } from '@/lib/domain/input-problems';
import { exactValue } from '@/lib/domain/patterns';
import { slipsIn } from '@/lib/domain/query/hints';
import { type Query, termsOn } from '@/lib/domain/query/terms';
import type { Queryable } from '@/lib/store/database';
import { isKnownName, knownNames } from '@/lib/store/search/names';

// Names are exact, so a mistyped one selects nothing, spares nothing, or makes a queue that nobody reads.

export const warningShape = z.string().optional().describe('Given where no message or route names the queue');

interface UnknownName {
  warning: string;
  /** The known name that it is probably a slip for. */
  meant: string | undefined;
  differsOnlyInCase: boolean;
}

async function unknownNames(db: Queryable, field: 'queue' | 'topic', names: string[]): Promise<UnknownName[]> {
  const unknown: string[] = [];
  for (const name of names) if (!(await isKnownName(db, field, name))) unknown.push(name);
  const known = unknown.length > 0 ? await knownNames(db, field) : [];
  return unknown.map((name) => {
    const meant = likelyMeant(name, known);
    return {
      warning: `Outdeck knows no ${field} "${name}". ${meant ? `Did you mean ${meant}?` : 'Check its spelling.'}`,
      meant,
      differsOnlyInCase: meant?.toLowerCase() === name.toLowerCase(),
    };
  });
}

/** Only those that resemble a known name: a topic may simply have no message left. */
async function misspeltNames(db: Queryable, query: Query): Promise<UnknownName[]> {
  const found: UnknownName[] = [];
  for (const { field, patterns } of termsOn(query, 'queue', 'topic')) {
    const names = patterns.flatMap((pattern) => exactValue(pattern) ?? []);
    found.push(...(await unknownNames(db, field, names)));
  }
  return found.filter(({ meant }) => meant);
}

function refuseWrongCase(unknown: UnknownName | undefined): void {
  if (unknown?.differsOnlyInCase) throw new OutdeckError('BAD_INPUT', `${unknown.warning} Nothing was changed.`);
}

export async function queryHints(db: Queryable, query: Query): Promise<string[]> {
  return [...slipsIn(query, new Date()), ...(await misspeltNames(db, query)).map(({ warning }) => warning)];
}

/** For a query that selects what to change. */
export async function requireExactNames(db: Queryable, query: Query): Promise<void> {
  (await misspeltNames(db, query)).forEach(refuseWrongCase);
}

export async function queueWarning(db: Queryable, queue: string): Promise<string | undefined> {
  return (await unknownNames(db, 'queue', [queue]))[0]?.warning;
}

/** For a queue to change or send to. It may be one that is about to be used, so only a wrong case is refused. */
export async function checkQueue(db: Queryable, queue: string): Promise<string | undefined> {
  const [unknown] = await unknownNames(db, 'queue', [queue]);
  refuseWrongCase(unknown);
  return unknown?.warning;
}
