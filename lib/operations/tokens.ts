import { z } from 'zod';
import { roleShape } from '@/lib/domain/access';
import { durationShape } from '@/lib/domain/durations';
import { OutdeckError } from '@/lib/domain/errors';
import { reasonShape, textShape } from '@/lib/domain/text';
import { deleteTokens, insertToken, listTokens } from '@/lib/store/access/secrets';
import { recordAudit } from '@/lib/store/audit';
import { homeOperation } from './people/home';

const tokenShape = z.object({
  id: z.string(),
  name: z.string(),
  role: roleShape,
  hint: z.string().describe("The token's first characters"),
  createdBy: z.string(),
  createdAt: z.string(),
  expiresAt: z.string(),
  expired: z.boolean(),
  usedAt: z.string().nullable(),
});

const list = homeOperation('admin')
  .route({ method: 'GET', path: '/tokens', summary: 'List the API tokens', tags: ['Tokens'] })
  .output(z.object({ items: z.array(tokenShape) }))
  .handler(async ({ context: { home } }) => ({ items: await listTokens(home) }));

const MAX_LIFETIME_MS = 10 * 366 * 86_400_000;

const lifetimeShape = textShape(40)
  .pipe(durationShape)
  .refine((lifetime) => lifetime > 0 && lifetime <= MAX_LIFETIME_MS, 'must be above 0 and at most 10y');

const create = homeOperation('admin')
  .route({ method: 'POST', path: '/tokens', summary: 'Make an API token, which is shown only once', tags: ['Tokens'] })
  .input(
    z.object({
      name: textShape(100).trim().min(1).describe('What the token is for. The audit log shows it'),
      role: roleShape,
      expiresIn: lifetimeShape.prefault('90d').describe('Such as 12h, 90d or 1y'),
      reason: reasonShape.optional(),
    }),
  )
  .output(z.object({ token: z.string(), id: z.string(), name: z.string(), role: roleShape, expiresAt: z.string() }))
  .handler(({ input: { name, role, expiresIn, reason }, context: { home, actor } }) =>
    home.transaction(async (tx) => {
      const expiresAt = new Date(Date.now() + expiresIn);
      const { id, token } = await insertToken(tx, { name, role, expiresAt }, actor);
      await recordAudit(tx, actor, { action: 'token.create', target: name, reason, detail: { id, role, expiresAt } });
      return { token, id, name, role, expiresAt: expiresAt.toISOString() };
    }),
  );

const revoke = homeOperation('admin')
  .route({ method: 'DELETE', path: '/tokens/{id}', summary: 'Revoke an API token', tags: ['Tokens'] })
  .input(
    z.object({
      id: textShape(100).trim().min(1).describe("The token's id, or its name"),
      reason: reasonShape.optional(),
    }),
  )
  .output(z.object({ id: z.string(), name: z.string() }))
  .handler(({ input, context: { home, actor } }) =>
    home.transaction(async (tx) => {
      const byId = /^[1-9]\d{0,8}$/.test(input.id) ? await deleteTokens(tx, { id: Number(input.id) }) : [];
      const revoked = byId.length > 0 ? byId : await deleteTokens(tx, { name: input.id });
      const [token] = revoked;
      if (!token) throw new OutdeckError('NOT_FOUND', 'No token has that id or name. See: outdeck token list');
      if (revoked.length > 1) {
        const ids = revoked.map(({ id }) => id).join(', ');
        throw new OutdeckError('CONFLICT', `Several tokens are named "${token.name}". Give one of their ids: ${ids}.`);
      }
      await recordAudit(tx, actor, {
        action: 'token.revoke',
        target: token.name,
        reason: input.reason,
        detail: { id: token.id },
      });
      return token;
    }),
  );

export const tokens = { list, create, revoke };
