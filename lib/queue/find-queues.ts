import type { Pattern } from '@/lib/domain/patterns';
import { masterNodes } from './health-server';
import type { QueueServer } from './server';

/** A queue has the first key once it has had a job, and the second while a consumer runs. */
const TELLING_KEYS = ['meta', 'stalled-check'];
const KEYS_PER_SCAN = 10_000;

export const escapeGlob = (text: string): string => text.replace(/[\\*?[\]]/g, '\\$&');

/** The BullMQ queues whose names fit the pattern, whoever made them. A pattern with a `*` takes a scan of Redis. */
export function findQueues(server: QueueServer, pattern: Pattern): Promise<string[]> {
  const prefix = `${server.prefix}:`;
  return server.use(async (client) => {
    if (pattern.length === 1) {
      const found = await Promise.all(TELLING_KEYS.map((key) => client.exists(`${prefix}${pattern[0]}:${key}`)));
      return found.includes(1) ? [...pattern] : [];
    }
    const initials = TELLING_KEYS.map((key) => key[0]).join('');
    const match = `${escapeGlob(prefix)}${pattern.map(escapeGlob).join('*')}:[${initials}]*`;
    const names = new Set<string>();
    for (const node of masterNodes(client)) {
      for await (const keys of node.scanStream({ match, count: KEYS_PER_SCAN })) {
        for (const key of keys as string[]) {
          const [name = '', ...rest] = key.slice(prefix.length).split(':');
          if (TELLING_KEYS.includes(rest.join(':'))) names.add(name);
        }
      }
    }
    return [...names];
  });
}
