import { type Chain, missingWords, type PhaseKind, partialNote } from '@/lib/domain/chain';
import { formatDuration } from '@/lib/domain/format';
import type { Message } from '@/lib/domain/messages';
import { table } from './output';

/** A long line of causes would otherwise push the columns off the terminal. */
const MAX_INDENT = 8;

export function chainText(chain: Chain, ownId: string, statusText: (message: Message) => string): string {
  const begun = Math.min(...chain.rows.flatMap(({ message }) => (message ? Date.parse(message.createdAt) : [])));
  const rows = chain.rows.map(({ depth, message, missing, phases, ongoing }) => {
    const indent = depth > 0 ? `${'  '.repeat(Math.min(depth, MAX_INDENT) - 1)}└ ` : '';
    if (!message) return ['', `${indent}(${missingWords[missing ?? 'removed']})`, '', '', '', '', ''];
    const time = (kind: PhaseKind): string | undefined => {
      const phase = phases.find((other) => other.kind === kind);
      return phase && `${formatDuration(phase.ms)}${ongoing && phase === phases.at(-1) ? '…' : ''}`;
    };
    return [
      `${message.id}${message.id === ownId ? ' *' : ''}`,
      `${indent}${message.topic} → ${message.queue}${message.replayOf ? ' (replay)' : ''}`,
      statusText(message),
      `+${formatDuration(Date.parse(message.createdAt) - begun)}`,
      time('relay'),
      time('waiting'),
      time('running'),
    ];
  });
  return [
    `Chain (outdeck list --query ${chain.query})`,
    table(['id', 'topic → queue', 'state', 'committed', 'relay', 'waiting', 'running'], rows),
    partialNote(chain),
  ]
    .filter(Boolean)
    .join('\n');
}
