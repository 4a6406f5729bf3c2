import { type ErasedValue, valuesOfQuery } from '@/lib/domain/erased-values';
import {
  type Erasing,
  type Holders,
  isShared,
  NO_HOLDERS,
  type Unreached,
  type UnreachedCode,
  withUnreached,
} from '@/lib/domain/erasure';
import { parseQuery } from '@/lib/domain/query/parse';
import type { RunRecord } from '@/lib/store/actions/runs';
import type { Transaction } from '@/lib/store/database';
import type { Outbox } from '../../outbox';
import { Totals } from '../actions/action';

export const telling = (values: ErasedValue[]): ErasedValue[] => values.filter(({ isTelling }) => isTelling);

/** An erasure during one step. What it changes here is saved when the step commits. */
export class Erasure {
  readonly state: Erasing;
  readonly totals: Totals;
  readonly values: ErasedValue[];
  readonly termCount: number;
  unreached: Unreached;

  constructor(
    readonly outbox: Outbox,
    readonly tx: Transaction,
    readonly run: RunRecord,
  ) {
    this.state = structuredClone(run.erasing as Erasing);
    this.totals = new Totals(run);
    this.values = valuesOfQuery(this.state.query);
    this.termCount = parseQuery(this.state.query).terms.length;
    this.unreached = run.unreached;
  }

  holdersOf(nth: number): Holders {
    return this.state.holders[nth] ?? NO_HOLDERS;
  }

  /** The values that no other event holds, each without the longer names that other events have. */
  private get unsharedValues(): ErasedValue[] {
    return this.values.flatMap((value, nth) =>
      isShared(this.holdersOf(nth)) ? [] : value.sparing(this.holdersOf(nth).words),
    );
  }

  get tellingValues(): ErasedValue[] {
    return telling(this.values);
  }

  /**
   * The values that may be taken out of other events' errors. In `tenant:shop payload.email:ada@example.com` that is
   * the address, which no other event has, and not the tenant.
   */
  get personalValues(): ErasedValue[] {
    return telling(this.unsharedValues);
  }

  /** The values by which to know a job that has no message here. A shared one counts only if none is personal. */
  get narrowValues(): ErasedValue[] {
    return this.personalValues.length > 0 ? this.unsharedValues : this.values;
  }

  report(code: UnreachedCode, count: number, names?: string[]): void {
    this.unreached = withUnreached(this.unreached, code, count, names);
  }
}

/** Does a bounded part of a stage's work from `cursor`, which is '0' at first. Gives the next cursor, or null at the end. */
export type Stage = (erasure: Erasure, cursor: string) => Promise<string | null>;
