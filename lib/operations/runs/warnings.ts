import { parseQuery } from '@/lib/domain/query/parse';
import { selectsConsumerFailures } from '@/lib/store/runs/chunks';
import type { RunRecord } from '@/lib/store/runs/records';
import type { Outbox } from '../outbox';
import { canAskRedis } from '../relay/lanes';
import { queryHints, queueWarning } from '../spelling';

async function redisWarning(outbox: Outbox, run: RunRecord): Promise<string | undefined> {
  const isRedirect = run.action === 'redirect';
  if (!(isRedirect || (await selectsConsumerFailures(outbox.db, run))) || (await canAskRedis(outbox))) return undefined;
  const effect = isRedirect ? 'a redirect is refused' : 'messages that failed in a consumer are skipped';
  return `Redis cannot be asked. Until it is back, ${effect}.`;
}

/** What the operator should know before starting a preview. `query` is its text as this reader may see it. */
export async function previewWarnings(outbox: Outbox, run: RunRecord, query: string | null): Promise<string[]> {
  const { db } = outbox;
  const warnings = [
    ...(query === run.query && query !== null ? await queryHints(db, parseQuery(query)) : []),
    run.options.queue && (await queueWarning(db, run.options.queue)),
    await redisWarning(outbox, run),
  ];
  return warnings.flatMap((warning) => warning || []);
}
