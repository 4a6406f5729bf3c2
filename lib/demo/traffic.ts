import { randomInt } from 'node:crypto';
import { placeRandomOrder } from './seed';
import type { Shop } from './shop/database';
import { cancelOrder } from './shop/orders';

const MAX_UNDER_WAY = 8;
const CANCEL_ONE_IN = 10;

/** A steady stream of customers, of whom some cancel a recent order. */
export class Traffic {
  private timer?: NodeJS.Timeout;
  private readonly underWay = new Set<Promise<void>>();
  ordersPerSecond = 0;

  constructor(
    private readonly shop: Shop,
    private readonly onError: (error: unknown) => void,
  ) {}

  set(ordersPerSecond: number): void {
    clearInterval(this.timer);
    this.ordersPerSecond = ordersPerSecond;
    if (ordersPerSecond > 0) this.timer = setInterval(() => this.admit(), 1_000 / ordersPerSecond);
  }

  async stop(): Promise<void> {
    this.set(0);
    await Promise.all(this.underWay);
  }

  /** Customers who find the shop busy leave, so a slow machine builds up no queue of them. */
  private admit(): void {
    if (this.underWay.size >= MAX_UNDER_WAY) return;
    const visit = this.visit()
      .catch((error: unknown) => {
        this.set(0);
        this.onError(error);
      })
      .finally(() => this.underWay.delete(visit));
    this.underWay.add(visit);
  }

  private async visit(): Promise<void> {
    const id = await placeRandomOrder(this.shop);
    if (randomInt(CANCEL_ONE_IN) === 0) await this.shop.$transaction((tx) => cancelOrder(tx, id - randomInt(5, 20)));
  }
}
