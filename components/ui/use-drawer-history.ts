import { useEffect, useRef } from 'react';

/**
 * Opens and closes a drawer whose subject is in the URL. Opening adds an entry to the browser's history, and closing
 * takes it away again, so Back never lands on the page that it left.
 */
export function useDrawerHistory(
  name: string,
  openId: string | null,
  set: (id: string | null, history: 'push' | 'replace') => void,
): (id: string | null) => void {
  const hasEntry = useRef(false);
  useEffect(() => {
    if (openId === null) hasEntry.current = false;
  }, [openId]);
  return (id) => {
    // The URL is written a moment after the drawer opens. Until then there is no entry to go back from.
    const goesBack = id === null && hasEntry.current && new URLSearchParams(location.search).has(name);
    if (id === null || openId === null) hasEntry.current = id !== null;
    if (goesBack) history.back();
    else set(id, openId === null ? 'push' : 'replace');
  };
}
