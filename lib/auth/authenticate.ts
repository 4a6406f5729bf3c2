import type { Caller } from '@/lib/domain/access';
import type { Role } from '@/lib/domain/actors';
import { type ErrorCode, isOutdeckError, OutdeckError, UPGRADE_ADVICE } from '@/lib/domain/errors';
import { requireCurrentSchema } from '@/lib/operations/schema';
import type { WebRuntime } from '@/lib/runtime/web';
import { callerOfToken } from '@/lib/store/access/secrets';
import { assertSchemaCurrent } from '@/lib/store/migrations';
import { type Auth, authFor } from './better-auth';

export interface Outage {
  title: string;
  advice: string;
}

/** Anyone may see these texts, because nobody can sign in during an outage. So they name no host, user or database. */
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

/** Describes an error that means the home database cannot be used. Gives undefined for any other. */
export function outageOf(error: unknown): Outage | undefined {
  return isOutdeckError(error) ? outages[error.code] : undefined;
}

/** Rethrows an error for a caller who is not yet signed in. The details of an outage go only to the log. */
export function throwWithoutDetails({ fleet }: WebRuntime, error: unknown): never {
  const outage = outageOf(error);
  if (!outage || !isOutdeckError(error)) throw error;
  fleet.log.warn({ err: error }, 'a caller could not be recognised');
  throw new OutdeckError(error.code, outage.advice);
}

export function currentOutage({ fleet }: WebRuntime): Promise<Outage | undefined> {
  return assertSchemaCurrent(fleet.home).then(() => undefined, outageOf);
}

/** Runs `work` with better-auth. That library hides why a query failed, so after a failure this checks for an outage. */
export async function withAuth<Result>(
  runtime: WebRuntime,
  headers: Headers,
  work: (auth: Auth) => Promise<Result>,
  options?: { sso: boolean },
): Promise<Result> {
  await requireCurrentSchema(runtime.fleet.home);
  try {
    return await work(await authFor(runtime, headers, options));
  } catch (error) {
    await assertSchemaCurrent(runtime.fleet.home);
    throw error;
  }
}

/** The person whose cookie came with the request. Nothing is cached, so a removal or a new role counts at once. */
export async function signedInPerson(runtime: WebRuntime, headers: Headers): Promise<Caller | undefined> {
  if (!headers.has('cookie')) return undefined;
  const session = await withAuth(runtime, headers, (auth) => auth.api.getSession({ headers }));
  if (!session) return undefined;
  const { id, email, role } = session.user;
  return { kind: 'person', name: email, role: role as Role, personId: id, sessionId: session.session.id };
}

async function recognise(runtime: WebRuntime, headers: Headers): Promise<Caller> {
  const token = /^bearer\s+(.*)$/i.exec(headers.get('authorization') ?? '')?.[1];
  if (token) {
    await requireCurrentSchema(runtime.fleet.home);
    const caller = await callerOfToken(runtime.fleet.home, token);
    if (caller) return caller;
  }
  // A sign-in proxy in front may add a bearer token of its own to a browser's requests.
  const person = await signedInPerson(runtime, headers);
  if (person) return person;
  const problem = token
    ? 'This token is unknown, expired or revoked.'
    : 'Sign in, or send "Authorization: Bearer TOKEN".';
  throw new OutdeckError('UNAUTHORIZED', `${problem} Make a token with: outdeck token create --name NAME --role ROLE`);
}

/** The caller behind a bearer token or a cookie, or UNAUTHORIZED. */
export function authenticate(runtime: WebRuntime, headers: Headers): Promise<Caller> {
  return recognise(runtime, headers).catch((error: unknown) => throwWithoutDetails(runtime, error));
}
