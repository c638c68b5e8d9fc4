/** The waits before retries, in milliseconds. */
export const BACK_OFF = [100, 250, 500, 1000, 2000, 4000, 8000, 15_000];

/** Lets tasks wait until something is true. Whoever may have made it true calls `changed`. */
export class Waiting {
  private waiters: (() => void)[] = [];

  constructor(private readonly signal: AbortSignal) {
    signal.addEventListener('abort', () => this.changed(), { once: true });
  }

  /** Throws the signal's reason once that has fired. */
  async until(condition: () => boolean): Promise<void> {
    this.signal.throwIfAborted();
    while (!condition()) {
      await new Promise<void>((resolve) => this.waiters.push(resolve));
      this.signal.throwIfAborted();
    }
  }

  changed(): void {
    for (const wake of this.waiters.splice(0)) wake();
  }
}
