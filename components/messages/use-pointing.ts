import { useEffect, useRef, useState } from 'react';

/** A pointer that was parked must not keep a list from ever refreshing. */
const PARKED_MS = 8_000;

/** Whether someone is aiming at the element that gets these handlers. */
export function usePointing(): [pointing: boolean, handlers: { onPointerMove(): void; onPointerLeave(): void }] {
  const [pointing, setPointing] = useState(false);
  const timer = useRef<ReturnType<typeof setTimeout>>(undefined);
  useEffect(() => () => clearTimeout(timer.current), []);
  const onPointerLeave = (): void => setPointing(false);
  function onPointerMove(): void {
    setPointing(true);
    clearTimeout(timer.current);
    timer.current = setTimeout(onPointerLeave, PARKED_MS);
  }
  return [pointing, { onPointerMove, onPointerLeave }];
}
