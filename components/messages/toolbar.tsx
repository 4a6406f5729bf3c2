import clsx from 'clsx';
import { Download, RefreshCw } from 'lucide-react';
import { actionsOn, allMatching, catalogue } from '@/components/actions/catalogue';
import type { Actions } from '@/components/actions/use-actions';
import { exportUrl } from '@/components/api/client';
import { useOutbox } from '@/components/shell/session';
import { Button } from '@/components/ui/button';
import { Switch } from '@/components/ui/checkbox';
import { Menu, MenuItem } from '@/components/ui/menu';
import { formatEstimate } from '@/lib/domain/counts';
import type { Facet, Message } from '@/lib/domain/messages';
import { tabFields } from '@/lib/domain/query/terms';
import { states } from '@/lib/domain/states';
import { chosenValues, onlyState, type QueryProps, withTerms } from './query-text';

export function StateTabs({ q, onSearch, counts }: QueryProps & { counts: Facet | undefined }) {
  const only = onlyState(q);
  const chosen = only ? [only] : chosenValues(q, 'state');
  return (
    <nav aria-label="States" className="flex gap-5 overflow-x-auto shadow-[inset_0_-1px_var(--line)] max-sm:gap-4">
      {['all', ...states].map((state) => {
        const current = state === 'all' ? chosen.length === 0 : chosen.includes(state);
        const counted = counts?.find(({ value }) => value === state);
        const choose = (): void => onSearch(withTerms(q, tabFields, state === 'all' ? '' : `state:${state}`));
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

interface LiveSwitchProps {
  on: boolean;
  /** Why the list stands still although the switch is on. */
  held: string | false;
  onChange(on: boolean): void;
  onRefresh(): void;
}

/** It stops only this view, so it avoids the word and the look of pausing a queue. */
export function LiveSwitch({ on, held, onChange, onRefresh }: LiveSwitchProps) {
  return (
    <div className="ml-auto flex items-center gap-2 text-muted text-xs">
      {on && held && <span className="max-lg:hidden">Held {held}</span>}
      <Button variant="ghost" size="icon" aria-label="Refresh" title="Refresh" onClick={onRefresh}>
        <RefreshCw />
      </Button>
      <Switch label="Live" checked={on} onCheckedChange={onChange} />
    </div>
  );
}

const formats = [
  ['jsonl', 'JSON Lines'],
  ['csv', 'CSV'],
] as const;

interface HeaderActionsProps {
  q: string;
  first: Message | undefined;
  /** The search has not come to its end, so an export may find what the list has not. */
  mayHaveMore: boolean;
  actions?: Actions;
}

/** What can be done with all that match: an export, and on one state's tab its usual action. */
export function HeaderActions({ q, first, mayHaveMore, actions }: HeaderActionsProps) {
  const outbox = useOutbox();
  const [usual] = first && first.state !== 'pending' && onlyState(q) ? actionsOn([first.state]) : [];
  return (
    <>
      <Menu
        trigger={
          <Button disabled={!first && !mayHaveMore}>
            <Download /> Export
          </Button>
        }
      >
        {formats.map(([format, label]) => (
          <MenuItem key={format} render={<a href={exportUrl(outbox, q, format)} download />}>
            All that match, as {label}
          </MenuItem>
        ))}
      </Menu>
      {actions && usual && (
        <Button variant="primary" onClick={() => actions.act(usual, allMatching(q))}>
          {catalogue[usual].label} all…
        </Button>
      )}
    </>
  );
}
