import clsx from 'clsx';
import type { Facet } from '@/lib/domain/messages';
import { states } from '@/lib/domain/states';
import { formatEstimate } from './count';
import { chosenValues, onlyState, type QueryProps, withTerms } from './query-text';

export function StateTabs({ q, onSearch, counts }: QueryProps & { counts: Facet | undefined }) {
  const only = onlyState(q);
  const chosen = only ? [only] : chosenValues(q, 'state');
  return (
    <nav aria-label="States" className="flex gap-5 overflow-x-auto shadow-[inset_0_-1px_var(--line)] max-sm:gap-4">
      {['all', ...states].map((state) => {
        const current = state === 'all' ? chosen.length === 0 : chosen.includes(state);
        const counted = counts?.find(({ value }) => value === state);
        // What narrows one state would empty the others.
        const choose = (): void =>
          onSearch(withTerms(q, ['state', 'cause', 'waiting', 'group'], state === 'all' ? '' : `state:${state}`));
        return (
          <button
            key={state}
            type="button"
            aria-current={current}
            onClick={choose}
            className={clsx(
              'flex h-9 shrink-0 items-center gap-1.5 border-b-2 font-medium capitalize',
              current ? 'border-fg' : 'border-transparent text-muted hover:text-fg',
            )}
          >
            {state}{' '}
            {counted && counted.count > 0 && (
              <span
                className={clsx('font-normal text-xs tabular-nums', state === 'stuck' ? 'text-danger' : 'text-muted')}
              >
                {formatEstimate(counted)}
              </span>
            )}
          </button>
        );
      })}
    </nav>
  );
}
