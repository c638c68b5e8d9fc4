import { resolve } from 'node:path';
import { Worker } from 'node:worker_threads';
import { transferred, unpackFailure, type Calls, type Reply, type Request } from './messages';

/** The built script, from the built module and from its source alike. */
const SCRIPT = resolve(__dirname, '../../../dist/databases/sqlite/worker.js');
/** A step makes several short sessions, and starting a thread costs more than all of them. */
const IDLE_MILLISECONDS = 1000;
/** What the thread allocates is soon garbage, so a larger nursery would only take memory. */
const YOUNG_HEAP_MEGABYTES = 4;

export type Call = <Name extends keyof Calls>(call: Name, ...given: Parameters<Calls[Name]>) => ReturnType<Calls[Name]>;

let current: WritingThread | undefined;

/** The driver's calls block, so writes go to a thread of their own, and the next rows are read and checked meanwhile. */
export class WritingThread {
  private readonly worker = new Worker(SCRIPT, {
    execArgv: [],
    resourceLimits: { maxYoungGenerationSizeMb: YOUNG_HEAP_MEGABYTES },
  });
  private readonly waiting = new Map<number, { resolve(value: unknown): void; reject(error: unknown): void }>();
  private readonly sessions = new Set<number>();
  private numbers = 0;
  private idle?: NodeJS.Timeout;
  private ending?: Error;

  private constructor() {
    this.worker.on('message', (reply: Reply) => this.settle(reply));
    this.worker.on('error', (error) => this.end(error));
    this.worker.on('exit', () => this.end());
  }

  /** While it is, the process cannot exit: that waits for the thread, and nothing stops a statement. */
  static get isBusy(): boolean {
    return current !== undefined && current.waiting.size > 0;
  }

  /** The calls of a new session, of which the last must be `close`. */
  static newSession(): Call {
    const thread = (current ??= new WritingThread());
    const session = ++thread.numbers;
    clearTimeout(thread.idle);
    thread.sessions.add(session);
    return ((call, ...given) => thread.ask({ id: ++thread.numbers, session, call, given })) as Call;
  }

  /** Only a request in flight keeps the program running. */
  private async ask(request: Request): Promise<unknown> {
    if (this.ending) throw this.ending;
    this.worker.postMessage(request, transferred(request));
    this.worker.ref();
    try {
      return await new Promise((resolve, reject) => this.waiting.set(request.id, { resolve, reject }));
    } finally {
      if (request.call === 'close') this.leave(request.session);
    }
  }

  private settle(reply: Reply): void {
    const asker = this.waiting.get(reply.id);
    this.waiting.delete(reply.id);
    if (this.waiting.size === 0) this.worker.unref();
    if ('failure' in reply) asker?.reject(unpackFailure(reply.failure));
    else asker?.resolve(reply.value);
  }

  private leave(session: number): void {
    this.sessions.delete(session);
    if (this.sessions.size === 0) this.idle = setTimeout(() => this.end(), IDLE_MILLISECONDS).unref();
  }

  private end(reason = new Error('The thread that writes to SQLite has ended.')): void {
    if (current === this) current = undefined;
    this.ending ??= reason;
    for (const asker of this.waiting.values()) asker.reject(this.ending);
    this.waiting.clear();
    void this.worker.terminate();
  }
}
