import { z } from 'zod';
import { messageIdShape } from '@/lib/domain/messages';
import { maskPayload, masksFor } from '@/lib/domain/payloads/mask';
import { readPayloads } from '@/lib/store/search/payloads';
import { outboxInput, outboxOperation } from '../operation';
import { noSuchMessage } from './get';

export const download = outboxOperation('viewer')
  .route({
    method: 'GET',
    path: '/outboxes/{outbox}/messages/{id}/payload',
    summary: "Download a message's whole payload",
    tags: ['Messages'],
    outputStructure: 'detailed',
  })
  .input(z.object({ ...outboxInput, id: messageIdShape }))
  .output(z.object({ headers: z.record(z.string(), z.string()), body: z.file() }))
  .handler(async ({ input: { id }, context: { outbox, actor } }) => {
    const [payload] = (await readPayloads(outbox.db, [id])).values();
    if (payload === undefined) throw noSuchMessage(id);
    const name = `message-${id}.json`;
    return {
      headers: { 'content-disposition': `attachment; filename="${name}"` },
      body: new File([maskPayload(payload, masksFor(outbox, actor))], name, { type: 'application/json' }),
    };
  });
