import { Inbox, SearchX } from 'lucide-react';
import { Button } from '@/components/ui/button';
import { Notice } from '@/components/ui/notice';
import { Empty } from '@/components/ui/states';
import { Time } from '@/components/ui/time';
import { formatEstimate } from '@/lib/domain/counts';
import { formatCount, plural } from '@/lib/domain/format';
import type { Count, MessagePage, Order } from '@/lib/domain/messages';
import { onlyState } from './query-text';

const whenEmpty = new Map([
  [
    '',
    [
      'No messages yet',
      'Emit an event inside a transaction, with the SDK or outdeck.enqueue. It shows here once it commits.',
    ],
  ],
  ['state:pending', ['Nothing is pending', 'No message is due, scheduled or waiting for another attempt.']],
  ['state:stuck', ['Nothing is stuck', 'A message shows here when it fails, is blocked or waits too long.']],
  ['state:sent', ['No sent messages', 'A message shows here once Redis confirms its job, until retention removes it.']],
  [
    'state:discarded',
    [
      'Nothing is discarded',
      'Purged and cancelled messages stay here until retention removes them. Purged ones can be restored.',
    ],
  ],
]);
const NONE_STUCK = [
  'Nothing that matches is stuck',
  'What was retried is under Pending or Sent, and what was purged under Discarded.',
];

interface ListEndProps {
  q: string;
  order: Order;
  pages: MessagePage[];
  total: Count | undefined;
  busy: boolean;
  onMore(): void;
  onSearch(q: string): void;
}

/** What is shown under the last row: more to load, a bounded search that can go on, or why there are no rows. */
export function ListEnd({ q, order, pages, total, busy, onMore, onSearch }: ListEndProps) {
  const shown = pages.reduce((sum, { items }) => sum + items.length, 0);
  const { nextCursor, searched, hints, alternatives } = pages.at(-1) ?? {};
  const goOn = (
    <Button size="sm" busy={busy} onClick={onMore}>
      {searched ? 'Keep looking' : 'Load more'}
    </Button>
  );

  if (nextCursor && searched) {
    const looked = pages.reduce((sum, page) => sum + (page.searched?.messages ?? page.items.length), 0);
    return (
      <Notice action={goOn}>
        Found {formatCount(shown)} so far, after looking at {plural(looked, 'message')}
        {searched.until && (
          <>
            , {order === 'newest' ? 'back' : 'up'} to <Time value={searched.until} />
          </>
        )}
        . A topic, queue or period in the query makes the search reach further.
      </Notice>
    );
  }
  if (shown === 0 && hints)
    return (
      <Empty icon={SearchX} title="No message matches">
        {hints.map((hint) => (
          <span key={hint} className="block">
            {hint}
          </span>
        ))}
        {alternatives?.map((query) => (
          <span key={query} className="mt-2 block">
            Try{' '}
            <button
              type="button"
              className="link wrap-anywhere font-mono text-fg text-xs"
              onClick={() => onSearch(query)}
            >
              {query}
            </button>
          </span>
        ))}
      </Empty>
    );
  if (shown === 0 && !nextCursor) {
    const known = whenEmpty.get(q) ?? (onlyState(q) === 'stuck' ? NONE_STUCK : undefined);
    const [
      title = 'No message matches',
      advice = 'Widen the query or the period. Retention may have removed older messages.',
    ] = known ?? [];
    return (
      <Empty icon={known ? Inbox : SearchX} title={title}>
        {advice}
      </Empty>
    );
  }
  return (
    <div className="flex min-h-7 flex-wrap items-center justify-between gap-x-4 text-muted text-xs tabular-nums">
      {nextCursor && total && total.count > shown
        ? `${formatCount(shown)} of ${formatEstimate(total)} messages`
        : plural(shown, 'message')}
      {pages[0]?.hints && <span className="mr-auto">{pages[0].hints.join(' ')}</span>}
      {nextCursor && goOn}
    </div>
  );
}
