import { z } from 'zod';
import { hasRole } from '@/lib/domain/actors';
import { type AuditPage, auditPageShape } from '@/lib/domain/audit';
import { pageSizeShape } from '@/lib/domain/messages';
import { masksFor } from '@/lib/domain/payloads/mask';
import { textShape } from '@/lib/domain/text';
import { readAuditLog } from '@/lib/store/audit';
import { outboxInput, outboxOperation } from './operation';

/** A cursor below which a log has nothing. */
const END = '0';

/** One page out of the outbox's log and the home database's, newest first. Its cursor holds a place in each. */
function interleave(pages: AuditPage[], cursors: string[], limit: number): AuditPage {
  const unread = pages.map((page) => [...page.items]);
  const next = [...cursors];
  const items: AuditPage['items'] = [];
  while (items.length < limit) {
    const log = (unread[1]?.[0]?.at ?? '') > (unread[0]?.[0]?.at ?? '') ? 1 : 0;
    const entry = unread[log]?.shift();
    if (!entry) break;
    next[log] = entry.id;
    items.push(log === 1 ? { ...entry, id: `home-${entry.id}` } : entry);
  }
  const places = pages.map((page, log) => (unread[log]?.length ? next[log] : (page.nextCursor ?? END)));
  return { items, nextCursor: places.every((place) => place === END) ? null : places.join('.') };
}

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
      cursor: z
        .string()
        .regex(/^\d{0,18}(\.\d{0,18})?$/, 'Pass the nextCursor of the page before, unchanged.')
        .default('')
        .describe('The nextCursor of the page before'),
    }),
  )
  .output(auditPageShape)
  .handler(async ({ input, context: { fleet, outbox, actor } }) => {
    const masks = masksFor(outbox, actor);
    const [own = '', home = ''] = input.cursor.split('.');
    const isAdmin = hasRole(actor, 'admin');
    const ownPage = await readAuditLog(outbox.db, masks, { ...input, cursor: own, about: isAdmin ? 'all' : 'outbox' });
    if (!isAdmin || fleet.home.address === outbox.db.address) return ownPage;
    const homePage = await readAuditLog(fleet.home, masks, { ...input, cursor: home, about: 'access' });
    return interleave([ownPage, homePage], [own, home], input.limit);
  });

export const audit = { list };
