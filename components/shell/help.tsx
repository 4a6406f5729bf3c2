'use client';

import { useEffect, useEffectEvent } from 'react';
import { tinykeys } from 'tinykeys';
import { Kbd } from '@/components/ui/code';
import { Dialog } from '@/components/ui/dialog';
import { pagesOf } from './pages';
import { useSession } from './session';

const KEEPS_ITS_KEYS =
  'input, textarea, [role=dialog], [role=menu], [role=listbox], [role=combobox][aria-expanded=true]';

/** Page-wide keys, in tinykeys' notation. They are off while someone types, or is inside a dialog or menu. */
export function useShortcuts(shortcuts: Record<string, () => void>): void {
  const run = useEffectEvent((keys: string, event: KeyboardEvent) => {
    const busy = event.target instanceof Element && event.target.closest(KEEPS_ITS_KEYS);
    if (busy && !keys.startsWith('$mod')) return;
    event.preventDefault();
    shortcuts[keys]?.();
  });
  const names = Object.keys(shortcuts).join('\n');
  useEffect(() => {
    const bindings = names.split('\n').map((keys) => [keys, (event: KeyboardEvent) => run(keys, event)]);
    return tinykeys(window, Object.fromEntries(bindings));
  }, [names]);
}

type Shortcut = [does: string, ...keys: string[]];

const anywhere: Shortcut[] = [
  ['Command palette', '⌘ / Ctrl', 'k'],
  ['Search messages', '/'],
  ['This help', '?'],
];

const inLists: Shortcut[] = [
  ['Next or previous row', 'j', 'k'],
  ['Open the row', 'Enter'],
  ['Select the row', 'x'],
  ['Select a range', 'Shift', 'click'],
  ['Step through open messages', '↑', '↓'],
  ['Close, or clear the selection', 'Esc'],
];

const onTheMap: Shortcut[] = [
  ['Follow a line', '←', '→'],
  ['Next or previous box', '↓', '↑'],
];

function Shortcuts({ title, shortcuts }: { title: string; shortcuts: Shortcut[] }) {
  return (
    <section>
      <h3 className="mb-1 font-medium text-muted text-xs">{title}</h3>
      <dl>
        {shortcuts.map(([does, ...keys]) => (
          <div key={does} className="flex h-7 items-center justify-between gap-3">
            <dt>{does}</dt>
            <dd className="flex gap-1">
              {keys.map((key) => (
                <Kbd key={key}>{key}</Kbd>
              ))}
            </dd>
          </div>
        ))}
      </dl>
    </section>
  );
}

export function Help({ onClose }: { onClose(): void }) {
  const pages = pagesOf(useSession());
  return (
    <Dialog wide title="Keyboard shortcuts" onClose={onClose}>
      <div className="grid gap-x-12 gap-y-5 sm:grid-cols-2">
        <div className="flex flex-col gap-5">
          <Shortcuts title="Anywhere" shortcuts={anywhere} />
          <Shortcuts title="Messages" shortcuts={inLists} />
          <Shortcuts title="On the map" shortcuts={onTheMap} />
        </div>
        <Shortcuts title="Go to" shortcuts={pages.map(({ title, letter }) => [title, 'g', letter])} />
      </div>
    </Dialog>
  );
}
