import { z } from 'zod';
import { linkPath, roleShape } from '@/lib/domain/access';
import { changePeople, deletePerson, listPeople, readPasswordHash, updateRole } from '@/lib/store/access/people';
import { insertLink } from '@/lib/store/access/secrets';
import { recordAudit } from '@/lib/store/audit';
import { create } from './create';
import { homeOperation, keepAnAdmin, personInput, requirePerson } from './home';
import { changePassword, resetPassword, revokedTokensShape, setPassword } from './passwords';

const me = homeOperation('viewer')
  .route({ method: 'GET', path: '/me', summary: 'Say who is calling, and with which role', tags: ['People'] })
  .output(
    z.object({
      kind: z.enum(['person', 'token', 'cli', 'system']),
      name: z.string(),
      role: roleShape,
      hasPassword: z.boolean(),
    }),
  )
  .handler(async ({ context: { home, actor } }) => ({
    ...actor,
    hasPassword: actor.kind === 'person' && (await readPasswordHash(home, { email: actor.name })) !== undefined,
  }));

const personShape = z.object({
  email: z.string(),
  role: roleShape,
  hasPassword: z.boolean(),
  signedInAt: z.string().nullable(),
  createdAt: z.string(),
});

const list = homeOperation('admin')
  .route({ method: 'GET', path: '/people', summary: 'List the people who may sign in', tags: ['People'] })
  .output(z.object({ items: z.array(personShape) }))
  .handler(async ({ context: { home } }) => ({ items: await listPeople(home) }));

const setRole = homeOperation('admin')
  .route({ method: 'PUT', path: '/people/{email}/role', summary: "Change a person's role", tags: ['People'] })
  .input(z.object({ ...personInput, role: roleShape }))
  .output(z.object({ email: z.string(), role: roleShape, changed: z.boolean() }))
  .handler(({ input: { email, role, reason }, context: { home, actor } }) =>
    changePeople(home, async (tx) => {
      const person = await requirePerson(tx, email);
      if (person.role === role) return { email, role, changed: false };
      await keepAnAdmin(tx, person);
      await updateRole(tx, person.id, role);
      await recordAudit(tx, actor, {
        action: 'person.role',
        target: email,
        reason,
        detail: { from: person.role, to: role },
      });
      return { email, role, changed: true };
    }),
  );

const link = homeOperation('admin')
  .route({
    method: 'POST',
    path: '/people/{email}/link',
    summary: 'Make a link that signs a person in once',
    tags: ['People'],
  })
  .input(
    z.object({
      ...personInput,
      resetPassword: z
        .boolean()
        .default(false)
        .describe('Also remove their password, end their sessions and revoke their tokens'),
    }),
  )
  .output(
    z.object({
      path: z.string().describe("To append to the console's address"),
      expiresAt: z.string(),
      revokedTokens: revokedTokensShape,
    }),
  )
  .handler(({ input: { email, resetPassword: isReset, reason }, context: { home, actor } }) =>
    changePeople(home, async (tx) => {
      const person = await requirePerson(tx, email);
      const revokedTokens = isReset ? await resetPassword(tx, actor, person, null) : [];
      const { secret, expiresAt } = await insertLink(tx, person.id);
      await recordAudit(tx, actor, {
        action: 'person.link',
        target: email,
        reason,
        detail: { resetPassword: isReset },
      });
      return { path: linkPath('link', secret), expiresAt: expiresAt.toISOString(), revokedTokens };
    }),
  );

const remove = homeOperation('admin')
  .route({
    method: 'DELETE',
    path: '/people/{email}',
    summary: 'Remove a person, with their sessions and the tokens they made',
    tags: ['People'],
  })
  .input(z.object(personInput))
  .output(z.object({ email: z.string() }))
  .handler(({ input: { email, reason }, context: { home, actor } }) =>
    changePeople(home, async (tx) => {
      const person = await requirePerson(tx, email);
      await keepAnAdmin(tx, person);
      await deletePerson(tx, person.id);
      await recordAudit(tx, actor, { action: 'person.delete', target: email, reason, detail: { role: person.role } });
      return { email };
    }),
  );

export const people = { me, list, create, setRole, setPassword, changePassword, link, delete: remove };
