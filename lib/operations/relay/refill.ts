import { readOccupancy } from '@/lib/queue/key-lines';
import type { QueueServer } from '@/lib/queue/server';
import type { Transaction } from '@/lib/store/database';
import { BATCH_ROWS, type TakenLane } from '@/lib/store/relay/claims';
import { KEY_LINE, nextLines, type Share, TENANT_LINE } from '@/lib/store/relay/lines';

// Order, fairness and a tenant's pause all keep messages in lines in Postgres, and let only a window of them into
// Redis. This decides which lines may send how many as the window empties. Lines take turns in the order of their names.

/** How many jobs one key may have in Redis. Few on a fair queue, where a key's successors would use other tenants' turns. */
export const keyWindow = ({ fair }: TakenLane): number => (fair ? 8 : 200);

/**
 * Jobs that wait for their key have a limit of their own under back-pressure. If they counted against the runnable
 * ones, one held key could stop all the others.
 */
export const maxSuccessors = ({ maxDepth }: TakenLane): number => maxDepth ?? Number.MAX_SAFE_INTEGER;

/** Up to this many runnable jobs, all keys take turns. A fair queue's window is in its tenants' order already. */
export const crowd = ({ fair }: TakenLane): number => (fair ? Number.MAX_SAFE_INTEGER : 1_000);

/** How many lines a round looks at: few while they fill its batch, and many to get past those that cannot send. */
const LINES_AT_ONCE = { few: 100, many: 1_000 };
/** A fair queue has about this much of its consumers' work in Redis, so a new tenant's event waits no longer. */
const WINDOW_SECONDS = 0.25;
const WINDOW = { min: 10, max: 10_000 };
/** The wait after a round in which nothing could be sent. It doubles from round to round. */
const REST_MS = { first: 2, max: 250 };

export interface Plan {
  shares: Share[];
  /** Whether any message waits in a line. */
  hasQueued: boolean;
  /** Keys whose first job has failed or is lost. */
  stoppedKeys: string[];
}

/** Divides `room` among the lines, each within its own limit. */
function divide(room: number, lines: Share[]): Share[] {
  const served = lines.slice(0, Math.max(0, room));
  return served.map(({ line, count }) => ({ line, count: Math.min(count, Math.floor(room / served.length)) }));
}

const total = (shares: Share[]): number => shares.reduce((sum, { count }) => sum + count, 0);

/** What one process knows about refilling one queue. */
export class Refill {
  /** No round is worth trying before this time. */
  nextAt = 0;
  private restMs = REST_MS.first;
  /** The next round looks at the lines after these. */
  private servedLast = { [KEY_LINE]: '', [TENANT_LINE]: '' };
  private linesAtOnce = LINES_AT_ONCE.few;
  private window = WINDOW.min;
  /** How many jobs a second consumers take, and the reading that the next one is compared with. */
  private rate = 0;
  private reading?: { at: number; runnable: number };
  private wasWindowFull = false;
  /** How many messages the last round asked for, and whether its lines had far fewer. */
  private offered = 0;
  private wasShort = false;

  /** The lines of `waitingKeys` get no share. */
  async plan(
    tx: Transaction,
    redis: QueueServer,
    lane: TakenLane,
    maxMessages: number,
    waitingKeys: ReadonlySet<string | null>,
  ): Promise<Plan> {
    const linesOf = (kind: keyof typeof this.servedLast) =>
      nextLines(tx, lane.queue, kind, this.servedLast[kind], this.linesAtOnce);
    const [allKeys, allTenants] = [await linesOf(KEY_LINE), await linesOf(TENANT_LINE)];
    const keys = allKeys.filter(({ line, isOpen }) => isOpen && !waitingKeys.has(line.slice(1)));
    const tenants = allTenants.filter(({ isOpen }) => isOpen);
    const plan: Plan = { shares: [], hasQueued: allKeys.length + allTenants.length > 0, stoppedKeys: [] };
    const before = { ...this.servedLast };
    this.servedLast = { [KEY_LINE]: allKeys.at(-1)?.line ?? '', [TENANT_LINE]: allTenants.at(-1)?.line ?? '' };
    this.linesAtOnce = LINES_AT_ONCE.many;
    if (keys.length + tenants.length === 0) return plan;

    const names = lane.ordered ? keys.map(({ line }) => line.slice(1)) : [];
    const { runnable, active, successors, lineLengths } = await readOccupancy(redis, lane, names);
    plan.stoppedKeys = names.filter((_, index) => lineLengths[index] === -1);
    const window = lane.ordered ? keyWindow(lane) : BATCH_ROWS;
    const spare = lane.ordered ? Math.max(0, maxSuccessors(lane) - successors) : Infinity;
    const keysWithRoom = keys.flatMap(({ line }, index) => {
      const length = lineLengths[index] ?? 0;
      const count = Math.min(window - length, (length === 0 ? 1 : 0) + Math.floor(spare / keys.length));
      return length >= 0 && length <= window * 0.75 && count > 0 ? { line, count } : [];
    });

    const room = Math.min(BATCH_ROWS, maxMessages, lane.fair ? this.fairRoom(runnable, active) : BATCH_ROWS);
    const forKeys = divide(tenants.length > 0 ? Math.floor(room / 2) : room, keysWithRoom);
    const forTenants = divide(
      room - total(forKeys),
      tenants.map(({ line }) => ({ line, count: room })),
    );
    if (total(forKeys) + total(forTenants) >= room / 2 && !this.wasShort) this.linesAtOnce = LINES_AT_ONCE.few;
    this.offered = total(forKeys) + total(forTenants);
    // Where room ran out, the next round begins with the first line that got none.
    if (forKeys.length < keysWithRoom.length) this.servedLast[KEY_LINE] = forKeys.at(-1)?.line ?? before[KEY_LINE];
    if (forTenants.length < tenants.length)
      this.servedLast[TENANT_LINE] = forTenants.at(-1)?.line ?? before[TENANT_LINE];
    return { ...plan, shares: [...forKeys, ...forTenants] };
  }

  /** Records how many messages the round took from the lines. */
  took(count: number): void {
    this.wasShort = count < this.offered / 2;
    if (this.reading) this.reading.runnable += count;
    this.wasWindowFull = (this.reading?.runnable ?? 0) >= this.window * 0.75;
    this.restMs = count > 0 ? REST_MS.first : Math.min(REST_MS.max, this.restMs * 2);
    // While a fair queue's consumers are at work, its window must not run empty between two rounds.
    const restMs = this.rate > 0 ? Math.min(this.restMs, (this.window / this.rate) * 250) : this.restMs;
    this.nextAt = performance.now() + (count > 0 ? 0 : restMs);
  }

  /** The window follows the consumers' speed, and doubles whenever they have emptied it. */
  private fairRoom(runnable: number, active: number): number {
    const now = performance.now();
    const last = this.reading;
    if (last && now > last.at) {
      const seconds = (now - last.at) / 1000;
      const weight = Math.min(1, seconds / WINDOW_SECONDS);
      this.rate += weight * (Math.max(0, last.runnable - runnable) / seconds - this.rate);
    }
    this.reading = { at: now, runnable };
    const isStarved = runnable === 0 && this.wasWindowFull;
    const wanted = Math.max(WINDOW.min, active / 2, this.rate * WINDOW_SECONDS, isStarved ? this.window * 2 : 0);
    this.window = Math.ceil(Math.min(WINDOW.max, wanted));
    // A round costs as much for one job as for hundreds.
    return runnable <= this.window * 0.75 ? this.window - runnable : 0;
  }
}
