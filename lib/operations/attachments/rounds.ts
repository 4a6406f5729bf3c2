import { type Attachment, listAttachments, recordAttachmentError } from '@/lib/store/attach/attachments';
import type { Outbox } from '../outbox';
import { Collector } from './collector';
import { noteFailure } from './hand-over';

const RELIST_MS = 2_000;
const FAILURE_WAIT_MS = 2_000;
const BUSY_WAIT_MS = 100;
/** A slow search for rows rests this many times as long as it took, to spare the application's database. */
const REST_FACTOR = 4;
const QUICK_SCAN_MS = 15;

interface Stop {
  attachment: Attachment;
  collector: Collector;
  restUntil: number;
}

export interface Round {
  tables: number;
  handedOver: number;
  /** When a table that may have rows left can be tried again. */
  retryInMs: number | undefined;
}

/** A worker's visits to the relayed tables: one batch of each per round, so that no table starves another. */
export class Rounds {
  private stops: Stop[] = [];
  private listedAt = 0;

  constructor(private readonly outbox: Outbox) {}

  async next(): Promise<Round> {
    if (Date.now() - this.listedAt >= RELIST_MS) await this.relist();
    const round: Round = { tables: this.stops.length, handedOver: 0, retryInMs: undefined };
    for (const stop of this.stops) {
      const handedOver = Date.now() < stop.restUntil ? undefined : await this.visit(stop);
      round.handedOver += handedOver ?? 0;
      if (handedOver === 0) continue;
      const waitMs = Math.max(0, stop.restUntil - Date.now());
      round.retryInMs = Math.min(round.retryInMs ?? waitMs, waitMs);
    }
    return round;
  }

  /** The rows handed over, or undefined if the table must be tried again. */
  private async visit(stop: Stop): Promise<number | undefined> {
    const { attachment, collector } = stop;
    try {
      const step = await collector.step();
      const searched = !collector.hasListed && collector.scanMs > QUICK_SCAN_MS;
      stop.restUntil =
        Date.now() + (searched ? collector.scanMs * REST_FACTOR : 0) + (step === 'busy' ? BUSY_WAIT_MS : 0);
      if (step === 'busy') return undefined;
      if (attachment.error) await recordAttachmentError(this.outbox.db, attachment, null);
      attachment.error = null;
      return step;
    } catch (error) {
      stop.restUntil = Date.now() + FAILURE_WAIT_MS;
      await noteFailure(this.outbox, attachment, error);
      return undefined;
    }
  }

  private async relist(): Promise<void> {
    const relayed = (await listAttachments(this.outbox.db)).filter(({ mode }) => mode === 'relaying');
    this.listedAt = Date.now();
    this.stops = relayed.map((attachment) => {
      const known = this.stops.find((stop) => stop.attachment.id === attachment.id);
      if (known?.attachment.revision === attachment.revision) return { ...known, attachment };
      return { attachment, collector: new Collector(this.outbox.db, attachment), restUntil: 0 };
    });
  }
}
