import { z } from 'zod';
import { hasRole } from '@/lib/domain/actors';
import { auditPageShape } from '@/lib/domain/audit';
import { cursorShape, pageSizeShape } from '@/lib/domain/messages';
import { masksFor } from '@/lib/domain/payloads/mask';
import { textShape } from '@/lib/domain/text';
import { readAuditLog } from '@/lib/store/audit';
import { searching } from '@/lib/store/search/scope';
import { outboxInput, outboxOperation } from './operation';

const list = outboxOperation('viewer')
  .route({
    method: 'GET',
    path: '/outboxes/{outbox}/audit',
    summary: 'List who did what, newest first',
    tags: ['Audit'],
  })
  .input(
    z.object({
      ...outboxInput,
      search: textShape(200).default('').describe('Words to find in the actor, action, target or reason'),
      limit: pageSizeShape,
      cursor: cursorShape,
    }),
  )
  .output(auditPageShape)
  .handler(({ input, context: { outbox, actor } }) =>
    searching(outbox.db, masksFor(outbox, actor), (scope) =>
      readAuditLog(scope, { ...input, withAccess: hasRole(actor, 'admin') }),
    ),
  );

export const audit = { list };
