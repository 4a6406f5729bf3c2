/** Spreads a check over rounds, so that ten thousand idle queues cost a round no more than a few do. */
export class Rotation {
  private offset = 0;

  constructor(private readonly perRound: number) {}

  /** The next few of the items. With no more than `perRound` of them, that is all. */
  next<Item>(items: readonly Item[]): Item[] {
    if (items.length <= this.perRound) return [...items];
    const from = this.offset < items.length ? this.offset : 0;
    this.offset = from + this.perRound;
    return items.slice(from, this.offset);
  }

  /** All the active items, and the next few of the others. */
  activeAndNext<Item>(items: readonly Item[], isActive: (item: Item) => boolean): Item[] {
    return [...items.filter(isActive), ...this.next(items.filter((item) => !isActive(item)))];
  }

  /** The first `perRound` of the items, and the next few of the others. */
  firstAndNext<Item>(items: readonly Item[]): Item[] {
    return [...items.slice(0, this.perRound), ...this.next(items.slice(this.perRound))];
  }
}
