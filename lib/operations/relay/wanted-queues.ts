import type { DueQueue } from '@/lib/store/relay/lanes';

/**
 * The queues that wait for a turn, first come first served. A queue that has carried more than the one at the front
 * may go ahead of it every second time, so thousands of queues made by mistake do not hold a real one up.
 */
export class WantedQueues {
  private readonly line = new Map<string, DueQueue>();
  private readonly ahead = new Map<string, DueQueue>();
  private isAheadNext = true;

  get size(): number {
    return this.line.size + this.ahead.size;
  }

  add(due: DueQueue): void {
    const known = this.line.get(due.queue) ?? this.ahead.get(due.queue);
    if (known) {
      known.hasDueHolds ||= due.hasDueHolds;
      return;
    }
    const [front] = this.line.values();
    const goesAhead = front !== undefined && (due.batches ?? 0) > (front.batches ?? 0);
    (goesAhead ? this.ahead : this.line).set(due.queue, due);
  }

  delete(queue: string): void {
    this.line.delete(queue);
    this.ahead.delete(queue);
  }

  /** The next queue that passes the test. It stays until it is deleted. */
  find(test: (queue: string) => boolean): DueQueue | undefined {
    for (const list of this.isAheadNext ? [this.ahead, this.line] : [this.line, this.ahead]) {
      for (const due of list.values()) if (test(due.queue)) return due;
    }
    return undefined;
  }

  take(test: (queue: string) => boolean): DueQueue | undefined {
    const due = this.find(test);
    if (!due) return undefined;
    this.isAheadNext = this.line.has(due.queue);
    this.delete(due.queue);
    return due;
  }
}
