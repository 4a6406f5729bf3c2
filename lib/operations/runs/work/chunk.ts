import type { Counts, EffectCode, SkipCode } from '@/lib/domain/eligibility';
import type { Located } from '@/lib/store/actions/locate';
import type { Destination } from '@/lib/store/actions/reroute';
import type { Transaction } from '@/lib/store/database';
import type { Slice } from '@/lib/store/runs/chunks';
import type { RunRecord } from '@/lib/store/runs/records';
import type { Outbox } from '../../outbox';

/** What an action is handed for one slice of a run, inside that slice's transaction. */
export interface ChunkWork {
  outbox: Outbox;
  tx: Transaction;
  redisAsked: boolean;
  run: RunRecord;
  slice: Slice;
  /** The queues that the slice's topics should go to. Their lanes are held too. */
  destinations: Destination[];
  totals: Totals;
}

/** Changes the messages that it can, and gives their ids. */
export type Verb = (work: ChunkWork, messages: Located[]) => Promise<string[]>;

export const idsOf = (messages: readonly { id: string }[]): string[] => messages.map((message) => message.id);

/** A run's totals, carried forward over one slice. Each selected message ends up changed or skipped, once. */
export class Totals {
  changed: number;
  readonly skipped: Counts<SkipCode>;
  readonly effects: Counts<EffectCode>;
  private readonly open: Set<string>;
  private readonly followers: Set<string>;

  constructor(run: RunRecord, slice: Slice) {
    this.changed = run.changed;
    this.skipped = { ...run.skipped };
    // A preview's effects are a forecast.
    this.effects = run.status === 'preview' ? {} : { ...run.effects };
    this.followers = new Set(slice.followers);
    this.open = new Set(slice.ids);
  }

  /** Counts each message for which `reasonOf` has a reason as skipped, and gives the others. */
  sift(messages: Located[], reasonOf: (message: Located) => SkipCode | false | undefined): Located[] {
    return messages.filter((message) => {
      const reason = reasonOf(message);
      if (reason) this.skip(message.id, reason);
      return !reason;
    });
  }

  note(effect: EffectCode, count: number): void {
    if (count > 0) this.effects[effect] = (this.effects[effect] ?? 0) + count;
  }

  /** What is neither among `changed` nor skipped was taken by something else at the last moment. */
  close(changed: string[]): void {
    for (const id of changed) {
      this.open.delete(id);
      if (this.followers.has(id)) this.note('released', 1);
      else this.changed += 1;
    }
    for (const id of this.open) this.skip(id, 'changed');
  }

  private skip(id: string, reason: SkipCode): void {
    this.open.delete(id);
    if (!this.followers.has(id)) this.skipped[reason] = (this.skipped[reason] ?? 0) + 1;
  }
}
