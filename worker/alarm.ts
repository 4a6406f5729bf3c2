/** A sleep that can be cut short. A call that comes while nobody sleeps shortens the next sleep. */
export class Alarm {
  private dueAt = Number.POSITIVE_INFINITY;
  private timer?: NodeJS.Timeout;
  private wakeSleeper?: (() => void) | undefined;

  ringWithin(milliseconds: number): void {
    const dueAt = performance.now() + milliseconds;
    if (dueAt >= this.dueAt) return;
    this.dueAt = dueAt;
    this.arm();
  }

  async sleep(milliseconds: number): Promise<void> {
    this.dueAt = Math.min(this.dueAt, performance.now() + milliseconds);
    await new Promise<void>((resolve) => {
      this.wakeSleeper = resolve;
      this.arm();
    });
    this.wakeSleeper = undefined;
    this.dueAt = Number.POSITIVE_INFINITY;
  }

  private arm(): void {
    clearTimeout(this.timer);
    if (!this.wakeSleeper) return;
    const remaining = this.dueAt - performance.now();
    if (remaining <= 0) setImmediate(this.wakeSleeper);
    else this.timer = setTimeout(this.wakeSleeper, remaining);
  }
}
