import { DatabaseError } from '../contract';
import type { Address } from './address';
import type { Calls, Cells, Reply, Request } from './driver';
import { DriverProcess } from './driver-process';
import { brokenAssumption, connectError, noDriver, statementError } from './errors';

/** A rollback can take hours, and the database goes on with it after the process has gone. */
const CLOSE_MILLISECONDS = 30_000;

type Call = <Name extends keyof Calls>(
  call: Name,
  ...given: Parameters<Calls[Name]>
) => Promise<ReturnType<Calls[Name]>>;

/** One session of the database, in ANSI mode, held by a process of its own. */
export class Connection {
  /** How long `call` may take, in milliseconds, before it is taken to be waiting for another instance. */
  patience: number | undefined;
  private isClosed = false;

  private constructor(
    private readonly process: DriverProcess,
    readonly label: string,
    private readonly secrets: readonly string[],
    private readonly signal: AbortSignal,
  ) {}

  static async open(address: Address, signal: AbortSignal): Promise<Connection> {
    signal.throwIfAborted();
    const parameters = address.parameters();
    // The driver is given its parameters as JSON, and may quote them so.
    const secrets = [parameters.password, parameters.logdata]
      .filter(Boolean)
      .flatMap((secret) => [JSON.stringify(secret).slice(1, -1), secret]);
    // For this kind of logon, the driver prints the address and the code that the user must enter.
    const process = DriverProcess.take(parameters.logmech === 'CODE');
    const connection = new Connection(process, address.label, secrets, signal);
    try {
      const reply = await connection.askUnlessStopped({ call: 'connect', given: [parameters] });
      if ('failure' in reply) {
        throw reply.noDriver ? noDriver(reply.failure) : connectError(connection.masked(reply.failure), address.label);
      }
      const mode = await connection.call('ask', '{fn teradata_provide(transaction_mode)}');
      if (mode !== 'ANSI') throw brokenAssumption(`The session is in ${mode} mode, which cuts long values silently.`);
      for (const sql of address.setup) await connection.call('run', sql, []);
      return connection;
    } catch (error) {
      connection.process.end();
      throw error;
    }
  }

  /** The signal ends it, and the connection with it. */
  readonly call: Call = async (call, ...given) => this.valueOf(await this.askUnlessStopped({ call, given }));

  /** Runs to its end whatever the signal says. */
  readonly callShielded: Call = async (call, ...given) => this.valueOf(await this.ask({ call, given }));

  /** The rows of one statement with a small result. */
  async rows(sql: string, values: Cells = []): Promise<readonly Cells[]> {
    return (await this.call('run', sql, [values]))[0].rows;
  }

  /** Discards what is not committed. Never throws. */
  async close(): Promise<void> {
    if (this.isClosed) return;
    const timer = setTimeout(() => this.process.end(), CLOSE_MILLISECONDS);
    this.isClosed = true;
    const reply = await this.process.ask({ call: 'close', given: [] });
    clearTimeout(timer);
    if ('failure' in reply) this.process.end();
    else this.process.giveBack();
  }

  private async ask(request: Request): Promise<Reply> {
    // The process may by now hold another connection.
    return this.isClosed ? { failure: 'The connection is closed', noDriver: false } : this.process.ask(request);
  }

  private async askUnlessStopped(request: Request): Promise<Reply> {
    this.signal.throwIfAborted();
    let hasWaitedTooLong = false;
    const stop = (): void => this.process.end();
    const giveUp = (): void => {
      hasWaitedTooLong = true;
      stop();
    };
    const timer = this.patience === undefined ? undefined : setTimeout(giveUp, this.patience);
    this.signal.addEventListener('abort', stop);
    const reply = await this.ask(request);
    this.signal.removeEventListener('abort', stop);
    clearTimeout(timer);
    this.signal.throwIfAborted();
    if (!hasWaitedTooLong) return reply;
    const message = `An instance seems to be waiting for another's lock in ${this.label}.`;
    throw new DatabaseError({ code: 'DATABASE_ERROR', message, remedy: 'Use one instance.' }, { retry: 'contention' });
  }

  private valueOf<T>(reply: Reply): T {
    if ('failure' in reply) throw statementError(this.masked(reply.failure), this.label);
    return reply.value as T;
  }

  /** Masks secrets outside the driver's tags, so that a password such as `Error` cannot hide a number. */
  private masked(failure: string): string {
    const hide = (text: string): string => this.secrets.reduce((rest, secret) => rest.replaceAll(secret, '***'), text);
    const parts = failure.split(/(\[Teradata Database\]|\[Error \d+\])/);
    return parts.map((part, at) => (at % 2 === 1 ? part : hide(part))).join('');
  }
}
