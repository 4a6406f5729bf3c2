import { useState } from 'react';
import type { Message } from '@/lib/domain/messages';

export interface Selection {
  /** As they were when chosen, so a refresh that was under way cannot change what an action gets. */
  chosen: Message[];
  /** All that match the query, also those not loaded. */
  everything: boolean;
  has(id: string): boolean;
  /** With `range`, also every row between this one and the one toggled before. */
  toggle(messages: Message[], id: string, range: boolean): void;
  choose(messages: Message[]): void;
  chooseEverything(): void;
  clear(): void;
}

interface Chosen {
  view: string;
  chosen: Message[];
  anchor?: string;
  everything?: boolean;
}

/** A selection belongs to one `view`, and ends with it. */
export function useSelection(view: string): Selection {
  const [state, setState] = useState<Chosen>({ view, chosen: [] });
  if (state.view !== view) setState({ view, chosen: [] });
  const { chosen, anchor, everything = false } = state;
  const ids = new Set(chosen.map(({ id }) => id));
  const has = (id: string): boolean => everything || ids.has(id);
  return {
    chosen,
    everything,
    has,
    toggle(messages, id, range) {
      const here = messages.findIndex((message) => message.id === id);
      const anchored = range ? messages.findIndex((message) => message.id === anchor) : -1;
      const there = anchored < 0 ? here : anchored;
      const inSpan = (index: number): boolean => index >= Math.min(here, there) && index <= Math.max(here, there);
      setState({
        view,
        anchor: id,
        chosen: messages.filter((message, index) => (inSpan(index) ? !has(id) : has(message.id))),
      });
    },
    choose: (messages) => setState({ view, chosen: messages }),
    chooseEverything: () => setState({ ...state, everything: true }),
    clear: () => setState({ view, chosen: [] }),
  };
}
