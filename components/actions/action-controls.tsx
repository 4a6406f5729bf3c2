'use client';

import { Ellipsis } from 'lucide-react';
import type { MouseEvent } from 'react';
import { Button } from '@/components/ui/button';
import { Menu, MenuItem } from '@/components/ui/menu';
import type { State } from '@/lib/domain/states';
import { actionsOn, catalogue, type Target } from './catalogue';
import type { Actions } from './use-actions';

interface ControlsProps {
  actions: Actions;
  states: readonly State[];
  target: Target;
}

/** After the first click of a double click, another row or another button may lie under the pointer. */
const isRepeat = (click: MouseEvent): boolean => click.detail > 1;

const SHIFT_HINT = 'Hold Shift to preview it and give a reason';

/** A button for each action that applies. */
export function ActionButtons({ actions: { act, busy }, states, target }: ControlsProps) {
  return actionsOn(states).map((action, index) => {
    const { label, icon: Icon, oneClick } = catalogue[action];
    return (
      <Button
        key={action}
        variant={index === 0 ? 'primary' : 'secondary'}
        title={oneClick && 'ids' in target ? SHIFT_HINT : undefined}
        disabled={busy}
        onClick={(click) => isRepeat(click) || act(action, target, click.shiftKey)}
      >
        <Icon /> {label}
      </Button>
    );
  });
}

/** For a table's row: the usual action as a button, the others in a menu. */
export function RowActions({ actions: { act, busy }, states, target, name }: ControlsProps & { name: string }) {
  const [usual, ...others] = actionsOn(states);
  if (!usual) return null;
  const { label, icon: UsualIcon, oneClick } = catalogue[usual];
  return (
    <div className="flex justify-end">
      <Button
        variant="ghost"
        size="icon"
        title={oneClick ? `${label}. ${SHIFT_HINT}` : label}
        aria-label={`${label} ${name}`}
        disabled={busy}
        onClick={(click) => isRepeat(click) || act(usual, target, click.shiftKey)}
      >
        <UsualIcon />
      </Button>
      {others.length > 0 && (
        <Menu
          trigger={
            <Button variant="ghost" size="icon" aria-label={`More actions on ${name}`}>
              <Ellipsis />
            </Button>
          }
        >
          {others.map((action) => {
            const { label, icon: Icon, danger } = catalogue[action];
            return (
              <MenuItem key={action} danger={danger} onClick={() => act(action, target)}>
                <Icon /> {label}
              </MenuItem>
            );
          })}
        </Menu>
      )}
    </div>
  );
}
