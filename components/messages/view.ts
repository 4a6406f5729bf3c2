import type { QueryClient } from '@tanstack/react-query';
import { parseAsString, parseAsStringLiteral, useQueryStates } from 'nuqs';
import { useEffect, useRef, useState } from 'react';
import { LIVE_MS } from '@/components/api/client';
import { useDrawerHistory } from '@/components/ui/drawer';
import { type Order, orders } from '@/lib/domain/messages';

const SUMMARY_MS = 10_000;

/** Facets and groups cost more than a page of the list, so they keep its pace only while an action takes effect. */
export function summaryInterval(queryClient: QueryClient): number {
  const actions = queryClient.getMutationCache().getAll();
  return actions.some(({ state }) => Date.now() - state.submittedAt < SUMMARY_MS) ? LIVE_MS : SUMMARY_MS;
}

const parameters = {
  q: parseAsString.withDefault(''),
  order: parseAsStringLiteral(orders).withDefault('newest'),
  message: parseAsString,
};

interface View {
  q: string;
  order: Order;
  openId: string | null;
  search(q: string): void;
  setOrder(order: Order): void;
  open(id: string | null): void;
}

/** The page's state, all of it in the URL. Back undoes a search or closes the drawer. */
export function useView(): View {
  const [{ q, order, message }, set] = useQueryStates(parameters);
  const open = useDrawerHistory('message', message, (id, history) => set({ message: id }, { history }));
  return {
    q,
    order,
    openId: message,
    search: (next) => set({ q: next }, { history: next === q ? 'replace' : 'push' }),
    setOrder: (next) => set({ order: next }),
    open,
  };
}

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
