import { type ErasedValue, valuesOfQuery } from '@/lib/domain/erased-values';
import { type Erasing, type Unreached, type UnreachedCode, withUnreached } from '@/lib/domain/erasure';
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
  unreached: Unreached;

  constructor(
    readonly outbox: Outbox,
    readonly tx: Transaction,
    readonly run: RunRecord,
  ) {
    this.state = structuredClone(run.erasing as Erasing);
    this.totals = new Totals(run);
    this.values = valuesOfQuery(this.state.query);
    this.unreached = run.unreached;
  }

  get tellingValues(): ErasedValue[] {
    return telling(this.values);
  }

  /**
   * The values that may be taken out of other events' errors. In `tenant:shop payload.email:ada@example.com` that is
   * the address, which no other event has, and not the tenant.
   */
  get personalValues(): ErasedValue[] {
    return this.values.filter(({ isTelling }, nth) => isTelling && !this.state.holders[nth]);
  }

  /** The values by which to know a job that has no message here. A shared one counts only if none is personal. */
  get narrowValues(): ErasedValue[] {
    return this.personalValues.length > 0 ? this.values.filter((_, nth) => !this.state.holders[nth]) : this.values;
  }

  report(code: UnreachedCode, count: number, names?: string[]): void {
    this.unreached = withUnreached(this.unreached, code, count, names);
  }
}

/** Does a bounded part of a stage's work from `cursor`, which is '0' at first. Gives the next cursor, or null at the end. */
export type Stage = (erasure: Erasure, cursor: string) => Promise<string | null>;
