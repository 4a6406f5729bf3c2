import { z } from 'zod';
import { linkPath } from '@/lib/domain/access';
import { insertLink } from '@/lib/store/access/links';
import { changePeople, replacePassword } from '@/lib/store/access/people';
import { recordAudit } from '@/lib/store/audit';
import { homeOperation, personInput, requirePerson } from './home';

export const link = homeOperation('admin')
  .route({
    method: 'POST',
    path: '/people/{email}/link',
    summary: 'Make a link that signs a person in once',
    tags: ['People'],
  })
  .input(
    z.object({
      ...personInput,
      resetPassword: z.boolean().default(false).describe('Also remove their password and end their sessions'),
    }),
  )
  .output(z.object({ path: z.string().describe("To append to the console's address"), expiresAt: z.string() }))
  .handler(({ input: { email, resetPassword }, context: { home, actor } }) =>
    changePeople(home, async (tx) => {
      const person = await requirePerson(tx, email);
      if (resetPassword) await replacePassword(tx, person.id, null);
      const { secret, expiresAt } = await insertLink(tx, person.id);
      await recordAudit(tx, actor, { action: 'person.link', target: email, detail: { resetPassword } });
      return { path: linkPath('link', secret), expiresAt: expiresAt.toISOString() };
    }),
  );
