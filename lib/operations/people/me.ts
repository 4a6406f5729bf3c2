import { z } from 'zod';
import { roleShape } from '@/lib/domain/access';
import { readPasswordHash } from '@/lib/store/access/people';
import { homeOperation } from './home';

export const me = homeOperation('viewer')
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
    hasPassword: actor.kind === 'person' && (await readPasswordHash(home, actor.name)) !== undefined,
  }));
