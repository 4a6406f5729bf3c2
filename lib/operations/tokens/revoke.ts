import { z } from 'zod';
import { OutdeckError } from '@/lib/domain/errors';
import { textShape } from '@/lib/domain/text';
import { deleteTokens } from '@/lib/store/access/tokens';
import { recordAudit } from '@/lib/store/audit';
import { homeOperation } from '../people/home';

export const revoke = homeOperation('admin')
  .route({ method: 'DELETE', path: '/tokens/{id}', summary: 'Revoke an API token', tags: ['Tokens'] })
  .input(z.object({ id: textShape(100).trim().min(1).describe("The token's id, or its name") }))
  .output(z.object({ id: z.string(), name: z.string() }))
  .handler(({ input, context: { home, actor } }) =>
    home.transaction(async (tx) => {
      const revoked = await deleteTokens(tx, input.id);
      const [token] = revoked;
      if (!token) throw new OutdeckError('NOT_FOUND', 'No token has that id or name. See: outdeck token list');
      if (revoked.length > 1) {
        const ids = revoked.map(({ id }) => id).join(', ');
        throw new OutdeckError('CONFLICT', `Several tokens are named "${token.name}". Give one of their ids: ${ids}.`);
      }
      await recordAudit(tx, actor, { action: 'token.revoke', target: token.name, detail: { id: token.id } });
      return token;
    }),
  );
