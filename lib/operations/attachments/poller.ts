import { type Attachment, listAttachments, recordAttachmentError } from '@/lib/store/attach/attachments';
import type { Outbox } from '../outbox';
import { HandOver, noteFailure } from './hand-over';

const RELIST_MS = 2_000;
const FAILURE_WAIT_MS = 2_000;
const BUSY_WAIT_MS = 100;
/** After a slow scan, a table rests this many times as long as the scan took, to spare the application's database. */
const REST_FACTOR = 4;
const QUICK_SCAN_MS = 15;

interface PolledTable {
  attachment: Attachment;
  handOver: HandOver;
  restUntil: number;
}

export interface Poll {
  tables: number;
  handedOver: number;
  /** When a table that may have rows left can be tried again. */
  retryInMs: number | undefined;
}

/** Polls the relayed tables for a worker. Each poll takes one batch from each table, so that none starves another. */
export class TablePoller {
  private tables: PolledTable[] = [];
  private listedAt = 0;

  constructor(private readonly outbox: Outbox) {}

  async next(): Promise<Poll> {
    if (Date.now() - this.listedAt >= RELIST_MS) await this.relist();
    const poll: Poll = { tables: this.tables.length, handedOver: 0, retryInMs: undefined };
    for (const table of this.tables) {
      const handedOver = Date.now() < table.restUntil ? undefined : await this.pollTable(table);
      poll.handedOver += handedOver ?? 0;
      if (handedOver === 0) continue;
      const waitMs = Math.max(0, table.restUntil - Date.now());
      poll.retryInMs = Math.min(poll.retryInMs ?? waitMs, waitMs);
    }
    return poll;
  }

  /** The rows handed over, or undefined if the table must be tried again. */
  private async pollTable(table: PolledTable): Promise<number | undefined> {
    const { attachment, handOver } = table;
    try {
      const step = await handOver.step();
      const searched = !handOver.hasListed && handOver.scanMs > QUICK_SCAN_MS;
      table.restUntil =
        Date.now() + (searched ? handOver.scanMs * REST_FACTOR : 0) + (step === 'busy' ? BUSY_WAIT_MS : 0);
      if (step === 'busy') return undefined;
      if (attachment.error) await recordAttachmentError(this.outbox.db, attachment, null);
      attachment.error = null;
      return step;
    } catch (error) {
      table.restUntil = Date.now() + FAILURE_WAIT_MS;
      await noteFailure(this.outbox, attachment, error);
      return undefined;
    }
  }

  private async relist(): Promise<void> {
    const relayed = (await listAttachments(this.outbox.db)).filter(({ mode }) => mode === 'relaying');
    this.listedAt = Date.now();
    this.tables = relayed.map((attachment) => {
      const known = this.tables.find((table) => table.attachment.id === attachment.id);
      if (known?.attachment.revision === attachment.revision) return { ...known, attachment };
      return { attachment, handOver: new HandOver(this.outbox.db, attachment), restUntil: 0 };
    });
  }
}
