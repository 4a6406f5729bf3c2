import type { QueryClient } from '@tanstack/react-query';
import { parseAsString, parseAsStringLiteral, useQueryStates } from 'nuqs';
import { LIVE_MS } from '@/components/api/client';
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
  return {
    q,
    order,
    openId: message,
    search: (next) => set({ q: next }, { history: next === q ? 'replace' : 'push' }),
    setOrder: (next) => set({ order: next }),
    open: (id) => set({ message: id }, { history: message === null ? 'push' : 'replace' }),
  };
}
