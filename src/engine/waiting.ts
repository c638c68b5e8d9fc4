import { setTimeout as sleep } from 'node:timers/promises';
import { LobportError, type Retry } from '../errors';

/** The waits before retries, in milliseconds. */
export const BACK_OFF = [100, 250, 500, 1000, 2000, 4000, 8000, 15_000];

/** For short work outside a step. It is tried again for some seconds, after a failure of one of these kinds. */
export async function withRetries<T>(
  work: () => Promise<T>,
  kinds: readonly Retry[] = ['transient', 'unreachable', 'contention'],
  signal?: AbortSignal,
): Promise<T> {
  for (const wait of BACK_OFF.slice(0, -2)) {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof LobportError && error.retry && kinds.includes(error.retry))) throw error;
      await sleep(wait, undefined, { signal });
    }
  }
  return work();
}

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
