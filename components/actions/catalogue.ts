import { ArchiveRestore, CornerUpRight, type LucideIcon, Repeat, RotateCw, Trash2 } from 'lucide-react';
import type { BulkAction } from '@/lib/domain/runs';
import type { State } from '@/lib/domain/states';

interface Entry {
  label: string;
  icon: LucideIcon;
  effect: string;
  /** The states of the messages that it can change. */
  on: State[];
  /** For chosen messages, it starts without a dialog if its preview holds no surprise. */
  oneClick?: boolean;
  danger?: boolean;
  /** It has no preview until a queue is chosen. */
  needsQueue?: boolean;
  /** It may go to one queue, and takes a mode, a canary and a limit of failures. */
  resends?: boolean;
}

export const catalogue: Record<BulkAction, Entry> = {
  retry: {
    label: 'Retry',
    icon: RotateCw,
    effect: "Each is tried now, and keeps its place in its key's order.",
    oneClick: true,
    on: ['stuck', 'pending'],
  },
  replay: {
    label: 'Replay',
    icon: Repeat,
    effect: "Each event gets a new job, at the end of its key's order.",
    on: ['sent'],
    resends: true,
  },
  restore: {
    label: 'Restore',
    icon: ArchiveRestore,
    effect: "Each comes back at the end of its key's order.",
    on: ['discarded'],
    oneClick: true,
  },
  redirect: {
    label: 'Redirect',
    icon: CornerUpRight,
    effect: 'Each goes to another queue in place of its own.',
    needsQueue: true,
    on: ['stuck', 'pending'],
  },
  purge: {
    label: 'Purge',
    icon: Trash2,
    effect: 'Undelivered messages are discarded, and can be restored until retention removes them.',
    on: ['stuck', 'pending', 'sent'],
    danger: true,
  },
};

/** The actions that can change a message in any of these states, the destructive one last. */
export function actionsOn(states: readonly State[]): BulkAction[] {
  return (Object.keys(catalogue) as BulkAction[]).filter((action) =>
    catalogue[action].on.some((state) => states.includes(state)),
  );
}

export type Target = { ids: string[]; seen: Record<string, State> } | { q: string };

/** These messages as they are on screen. An action skips those that have left their state since. */
export function asShown(messages: readonly { id: string; state: State }[]): Target {
  return { ids: messages.map(({ id }) => id), seen: Object.fromEntries(messages.map(({ id, state }) => [id, state])) };
}

/** An action refuses an empty query, so that "everything" is always said on purpose. */
export function allMatching(q: string): Target {
  return { q: q.trim() || '*' };
}
