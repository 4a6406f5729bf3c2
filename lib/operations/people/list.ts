import { z } from 'zod';
import { roleShape } from '@/lib/domain/access';
import { listPeople } from '@/lib/store/access/people';
import { homeOperation } from './home';

const personShape = z.object({
  email: z.string(),
  role: roleShape,
  hasPassword: z.boolean(),
  signedInAt: z.string().nullable(),
  createdAt: z.string(),
});

export const list = homeOperation('admin')
  .route({ method: 'GET', path: '/people', summary: 'List the people who may sign in', tags: ['People'] })
  .output(z.object({ items: z.array(personShape) }))
  .handler(async ({ context: { home } }) => ({ items: await listPeople(home) }));
