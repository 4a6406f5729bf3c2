import { stringify } from 'csv-stringify/sync';
import { z } from 'zod';
import {
  type ExportedMessage,
  type ExportFormat,
  exportedFields,
  exportFormats,
  jsonLine,
  orders,
  queryShape,
} from '@/lib/domain/messages';
import { masksFor } from '@/lib/domain/payloads/mask';
import { refuseMaskedTerms } from '@/lib/domain/query/masking';
import { parseQuery } from '@/lib/domain/query/parse';
import { exportBatches, frozenAt } from '@/lib/store/search/export';
import { searching } from '@/lib/store/search/scope';
import { outboxInput, outboxOperation } from '../operation';

const CONTENT_TYPES = { jsonl: 'application/jsonl; charset=utf-8', csv: 'text/csv; charset=utf-8' };
const columns = [...exportedFields, 'headers', 'payload'];

function encode(messages: ExportedMessage[], format: ExportFormat, header: boolean): string {
  if (format === 'jsonl') return messages.map(jsonLine).join('');
  return stringify(messages, {
    columns,
    header,
    escape_formulas: true,
    record_delimiter: 'windows',
    quoted_match: /[\r\n;\t]/,
  });
}

/** Reads the next batch only when the last was taken, and stops when the reader goes away. */
function streamOf(batches: AsyncGenerator<ExportedMessage[]>, format: ExportFormat): ReadableStream<Uint8Array> {
  const encoder = new TextEncoder();
  let isFirst = true;
  return new ReadableStream({
    async pull(controller) {
      const { done, value } = await batches.next();
      if (done) return controller.close();
      controller.enqueue(encoder.encode(encode(value, format, isFirst)));
      isFirst = false;
    },
    async cancel() {
      await batches.return(undefined);
    },
  });
}

export const exportMessages = outboxOperation('viewer')
  .route({
    method: 'GET',
    path: '/outboxes/{outbox}/messages/export',
    summary: 'Download every match with its payload, as JSON Lines or CSV',
    tags: ['Messages'],
    outputStructure: 'detailed',
  })
  .input(
    z.object({
      ...outboxInput,
      q: queryShape,
      format: z.enum(exportFormats).default('jsonl'),
      order: z.enum(orders).default('oldest'),
    }),
  )
  .output(z.object({ headers: z.record(z.string(), z.string()), body: z.instanceof(ReadableStream<Uint8Array>) }))
  .handler(async ({ input: { q, format, order }, context: { outbox, actor } }) => {
    const masks = masksFor(outbox, actor);
    const asked = parseQuery(q);
    // Once the download has begun, a refusal could no longer be told.
    refuseMaskedTerms(asked, masks);
    const query = await searching(outbox.db, masks, async (scope) => frozenAt(asked, scope));
    return {
      headers: {
        'content-type': CONTENT_TYPES[format],
        'content-disposition': `attachment; filename="messages.${format}"`,
      },
      body: streamOf(exportBatches(outbox.db, query, masks, order), format),
    };
  });
