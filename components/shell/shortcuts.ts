import { useEffect, useEffectEvent } from 'react';
import { tinykeys } from 'tinykeys';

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
