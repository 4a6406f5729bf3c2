import { X } from 'lucide-react';
import { ActionButtons } from '@/components/actions/action-controls';
import { allMatching, asShown } from '@/components/actions/catalogue';
import type { Actions } from '@/components/actions/use-actions';
import { Button } from '@/components/ui/button';
import { formatEstimate } from '@/lib/domain/counts';
import { formatCount } from '@/lib/domain/format';
import type { Facets } from '@/lib/domain/messages';
import { states } from '@/lib/domain/states';
import { chosenValues } from './query-text';
import type { Selection } from './selection';

interface SelectionBarProps {
  q: string;
  selection: Selection;
  facets: Facets | undefined;
  /** Whether the query matches messages that are not selected. */
  more: boolean;
  actions: Actions;
}

export function SelectionBar({ q, selection, facets, more, actions }: SelectionBarProps) {
  const { chosen, everything } = selection;
  const total = facets && facets.total.count > chosen.length ? `${formatEstimate(facets.total)} ` : '';
  const asked = chosenValues(q, 'state');
  const present = states.filter(
    (state) =>
      chosen.some((message) => message.state === state) ||
      (everything &&
        (asked.length === 0 || asked.includes(state)) &&
        facets?.state.some(({ value, count }) => value === state && count > 0)),
  );

  return (
    <section
      aria-label="Selection"
      className="popup fixed inset-x-3 bottom-4 z-10 mx-auto flex w-fit flex-wrap items-center justify-center gap-2 rounded-xl py-2 pr-2 pl-4 md:left-59"
    >
      <p role="status" className="font-medium tabular-nums">
        {everything ? `All ${total}that match` : `${formatCount(chosen.length)} selected`}
      </p>
      {!everything && more && (
        <button type="button" className="link text-muted hover:text-fg" onClick={selection.chooseEverything}>
          Select all {total}that match
        </button>
      )}
      <div className="flex flex-wrap items-center justify-center gap-2 sm:ml-2 max-sm:gap-1">
        <ActionButtons actions={actions} states={present} target={everything ? allMatching(q) : asShown(chosen)} />
        <Button variant="ghost" size="icon" aria-label="Clear the selection" onClick={selection.clear}>
          <X />
        </Button>
      </div>
    </section>
  );
}
