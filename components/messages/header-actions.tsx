import { Download } from 'lucide-react';
import { actionsOn, allMatching, catalogue } from '@/components/actions/catalogue';
import type { Actions } from '@/components/actions/use-actions';
import { useOutbox } from '@/components/shell/session';
import { Button } from '@/components/ui/button';
import { Menu, MenuItem } from '@/components/ui/menu';
import type { Message } from '@/lib/domain/messages';
import { exportUrl } from './downloads';
import { onlyState } from './query-text';

const formats = [
  ['jsonl', 'JSON Lines'],
  ['csv', 'CSV'],
] as const;

/** What can be done with all that match: an export, and on one state's tab its usual action. */
export function HeaderActions({ q, first, actions }: { q: string; first: Message | undefined; actions?: Actions }) {
  const outbox = useOutbox();
  const [usual] = first && first.state !== 'pending' && onlyState(q) ? actionsOn([first.state]) : [];
  return (
    <>
      <Menu
        trigger={
          <Button disabled={!first}>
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
