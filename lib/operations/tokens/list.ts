import { z } from 'zod';
import { roleShape } from '@/lib/domain/access';
import { listTokens } from '@/lib/store/access/tokens';
import { homeOperation } from '../people/home';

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

export const list = homeOperation('admin')
  .route({ method: 'GET', path: '/tokens', summary: 'List the API tokens', tags: ['Tokens'] })
  .output(z.object({ items: z.array(tokenShape) }))
  .handler(async ({ context: { home } }) => ({ items: await listTokens(home) }));
