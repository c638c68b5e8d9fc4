import { fork, type ChildProcess } from 'node:child_process';
import { resolve } from 'node:path';
import type { Reply, Request } from './driver';

/** The built script, from the built module and from its source alike. */
const SCRIPT = resolve(__dirname, '../../../dist/databases/teradata/child.js');
const STANDARD_ERROR = 2;
const IDLE_MILLISECONDS = 3000;
/** A process that has done this much is not used again, so that what the driver leaks is given back. */
const MOST_CALLS = 2000;

/** A step makes several short connections, and starting a process and loading the driver costs more than a logon. */
const idle = new Map<DriverProcess, NodeJS.Timeout>();

/** A child process with the driver in it, which answers one request at a time. */
export class DriverProcess {
  private readonly folder = process.cwd();
  private readonly child: ChildProcess;
  private waiting?: (reply: Reply) => void;
  private ending?: Reply;
  private calls = 0;

  private constructor(private readonly showsOutput: boolean) {
    // What the driver prints can hold secrets and rows, so as a rule it goes nowhere.
    this.child = fork(SCRIPT, {
      cwd: this.folder,
      env: process.env,
      execArgv: [],
      serialization: 'advanced',
      stdio: ['ignore', showsOutput ? STANDARD_ERROR : 'ignore', 'ignore', 'ipc'],
    });
    this.child.on('message', (reply: Reply) => this.waiting?.(reply));
    this.child.on('error', (error) => this.end(error.message));
    this.child.on('exit', (code, signal) => this.end(`The driver's process ended (${signal ?? code})`));
  }

  /** With `showsOutput`, the driver's standard output goes to our standard error, since our own output may be rows. */
  static take(showsOutput: boolean): DriverProcess {
    const suits = (each: DriverProcess): boolean => each.folder === process.cwd() && each.showsOutput === showsOutput;
    const found = [...idle.keys()].find(suits) ?? new DriverProcess(showsOutput);
    found.leavePool();
    return found;
  }

  /** Never rejects. Only a request in flight keeps the program running. */
  async ask(request: Request): Promise<Reply> {
    // Only a close can overtake a request, and it does not wait for one.
    if (this.waiting) this.end();
    if (this.ending) return this.ending;
    this.calls++;
    this.child.ref();
    this.child.channel?.ref();
    const reply = await new Promise<Reply>((resolve) => {
      this.waiting = resolve;
      this.child.send(request);
    });
    this.waiting = undefined;
    this.child.unref();
    this.child.channel?.unref();
    return reply;
  }

  /** For a process whose connection was closed cleanly. */
  giveBack(): void {
    if (this.ending || this.calls > MOST_CALLS) return this.end();
    idle.set(this, setTimeout(() => this.end(), IDLE_MILLISECONDS).unref());
  }

  /** Kills the process. A request in flight, and any later one, fails with `failure`. */
  end(failure = 'The connection is closed'): void {
    this.leavePool();
    this.ending ??= { failure, noDriver: false };
    this.child.kill('SIGKILL');
    this.waiting?.(this.ending);
  }

  private leavePool(): void {
    clearTimeout(idle.get(this));
    idle.delete(this);
  }
}
