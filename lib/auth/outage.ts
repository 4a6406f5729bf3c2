import { type ErrorCode, isOutdeckError, OutdeckError, UPGRADE_ADVICE } from '@/lib/domain/errors';
import type { WebRuntime } from '@/lib/runtime/web';
import { assertSchemaCurrent } from '@/lib/store/migrations';

export interface Outage {
  title: string;
  advice: string;
}

/** Worded for strangers, since nobody can be recognised meanwhile: no host, user or database is named. */
const outages: Partial<Record<ErrorCode, Outage>> = {
  POSTGRES_UNAVAILABLE: {
    title: 'Postgres is not answering',
    advice: 'Outdeck cannot use its Postgres database. Check that it runs and that DATABASE_URL is right.',
  },
  SCHEMA_BEHIND: {
    title: 'The database needs a migration',
    advice: 'The schema is missing, or older than this version of Outdeck. Run: outdeck migrate',
  },
  SCHEMA_AHEAD: {
    title: 'Outdeck needs an upgrade',
    advice: `The schema is newer than this version of Outdeck. ${UPGRADE_ADVICE}`,
  },
};

/** The outage of the home database that an error stands for, if it does. */
export function outageOf(error: unknown): Outage | undefined {
  return isOutdeckError(error) ? outages[error.code] : undefined;
}

/** Rethrows an error that arose before the caller was recognised. An outage's particulars go only to the log. */
export function tellStranger({ fleet }: WebRuntime, error: unknown): never {
  const outage = outageOf(error);
  if (!outage || !isOutdeckError(error)) throw error;
  fleet.log.warn({ err: error }, 'a caller could not be recognised');
  throw new OutdeckError(error.code, outage.advice);
}

export function currentOutage({ fleet }: WebRuntime): Promise<Outage | undefined> {
  return assertSchemaCurrent(fleet.home).then(() => undefined, outageOf);
}
