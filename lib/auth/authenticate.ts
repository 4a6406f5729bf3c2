import type { Caller } from '@/lib/domain/access';
import type { Role } from '@/lib/domain/actors';
import { OutdeckError } from '@/lib/domain/errors';
import { requireCurrentSchema } from '@/lib/operations/schema';
import type { WebRuntime } from '@/lib/runtime/web';
import { callerOfToken } from '@/lib/store/access/tokens';
import { assertSchemaCurrent } from '@/lib/store/migrations';
import { type Auth, authFor } from './better-auth';
import { tellStranger } from './outage';

/** Uses better-auth, which hides why a query failed. The database is then asked, so that an outage is named. */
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
  return recognise(runtime, headers).catch((error: unknown) => tellStranger(runtime, error));
}
