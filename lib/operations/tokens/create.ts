import { z } from 'zod';
import { roleShape } from '@/lib/domain/access';
import { durationShape } from '@/lib/domain/durations';
import { textShape } from '@/lib/domain/text';
import { insertToken } from '@/lib/store/access/tokens';
import { recordAudit } from '@/lib/store/audit';
import { homeOperation } from '../people/home';

const MAX_LIFETIME_MS = 10 * 366 * 86_400_000;

const lifetimeShape = textShape(40)
  .pipe(durationShape)
  .refine((lifetime) => lifetime > 0 && lifetime <= MAX_LIFETIME_MS, 'must be more than nothing and at most 10y');

export const create = homeOperation('admin')
  .route({ method: 'POST', path: '/tokens', summary: 'Make an API token, which is shown only once', tags: ['Tokens'] })
  .input(
    z.object({
      name: textShape(100).trim().min(1).describe('What the token is for. The audit log shows it'),
      role: roleShape,
      expiresIn: lifetimeShape.prefault('90d').describe('Such as 12h, 90d or 1y'),
    }),
  )
  .output(z.object({ token: z.string(), id: z.string(), name: z.string(), role: roleShape, expiresAt: z.string() }))
  .handler(({ input: { name, role, expiresIn }, context: { home, actor } }) =>
    home.transaction(async (tx) => {
      const expiresAt = new Date(Date.now() + expiresIn);
      const { id, token } = await insertToken(tx, { name, role, expiresAt }, actor);
      await recordAudit(tx, actor, { action: 'token.create', target: name, detail: { id, role, expiresAt } });
      return { token, id, name, role, expiresAt: expiresAt.toISOString() };
    }),
  );
