import type { Socket } from 'node:net';
import { LobportError } from '../../errors';
import { conditionOf, type Parameter } from '../contract';
import type { Address, Server } from './address';
import {
  SERVER_START,
  endAbandoned,
  markSession,
  markTransaction,
  releaseNumber,
  takeNumber,
  type Ask,
} from './backends';
import { candidatesFor, type Candidate } from './choose-server';
import { connectError, isTimeout, mayPassAtLogin, serverErrorOf, statementError } from './errors';
import { examine, type Instance } from './examine';
import { logIn, type Client, type Result } from './login';
import { limitPoolWait, poolUsers, type PoolUser } from './pool-wait';
import { needsOwnSession } from './pooled-sql';
import { settingStatements } from './settings';
import { watchCall } from './watchdog';

const SERVER_FACTS = `SELECT pg_backend_pid(), ${SERVER_START}, current_setting('server_version_num'), pg_is_in_recovery(),
  current_setting('transaction_read_only'), current_setting('synchronous_commit')`;
/** A server that has gone silent would never answer the goodbye. */
const GOODBYE_MS = 1000;

/** What came of the last contact with each address. One that has answered before is worth waiting for. */
const lastContact = new Map<string, 'answered' | 'silent'>();
/** The addresses at which a connection was lost or cut off, so that its backend may have been left behind. */
const mayHaveAbandoned = new Set<string>();

/**
 * One connection, which throws only lobport's errors and is cut off when the signal fires. Behind a pooler, nothing
 * that it does outlives a transaction.
 */
export class Connection {
  /** A pooler stands between us and the server, and may give each transaction another session. */
  isPooled = false;
  private readonly number = takeNumber();
  /** Behind a pooler, the SET LOCAL statements that start each transaction: lobport's, and then the user's own. */
  private localSettings: string[] = [];
  private readonly userSettings: string[] = [];
  private instance: Instance | undefined;
  private isShielded = false;
  /** Why we cut the connection off ourselves. */
  private failure: LobportError | undefined;
  private readonly cutOff = (): void => void (this.isShielded || this.socket.destroy());
  private readonly poolUser: PoolUser;

  readonly ask: Ask = async (sql) => (await this.query(sql)).rows;

  private constructor(
    readonly client: Client,
    readonly address: Address,
    private readonly server: Server,
    private readonly signal: AbortSignal,
  ) {
    this.poolUser = { label: address.label, holdsSession: () => this.isInTransaction && !this.socket.destroyed };
    signal.addEventListener('abort', this.cutOff);
  }

  static async open(address: Address, signal: AbortSignal): Promise<Connection> {
    const { label } = address;
    const failures: unknown[] = [];
    for (const candidate of candidatesFor(address)) {
      let connection: Connection | undefined;
      try {
        const { server } = candidate;
        connection = new Connection(await logIn(address, server, signal), address, server, signal);
        await connection.setUp(candidate);
        candidate.prefer();
        lastContact.set(label, 'answered');
        return connection;
      } catch (error) {
        await connection?.close();
        signal.throwIfAborted();
        if (error instanceof LobportError && (error.retry || !serverErrorOf(error))) throw error;
        failures.push(error);
        // As in libpq, a server that refuses the login ends the search, and one that is down or unsuitable does not.
        if (!mayPassAtLogin(error)) break;
      }
    }
    const error = connectError(failures, label, lastContact.get(label));
    if (failures.every(isTimeout)) lastContact.set(label, 'silent');
    throw error;
  }

  private async setUp(candidate: Candidate): Promise<void> {
    const [[pid, start, version, inRecovery, readOnly, synchronousCommit]] = (await this.sendFirst(SERVER_FACTS)).rows;
    this.instance = { start, isStandby: inRecovery === 't' };
    candidate.require({ ...this.instance, isReadOnly: readOnly === 'on' });
    // A pooler makes up the number that it gives at the login, since no one backend is the client's.
    const isProxied = Number(pid) !== this.client.processID;
    const { pool_mode: mode } = this.address.keywords();
    const isPooled = mode ? mode === 'transaction' : isProxied;
    const facts = { version: Number(version), isProxied, isPooled, commitsLazily: synchronousCommit === 'off' };
    const settings = settingStatements(this.address, facts);
    this.isPooled = isPooled;
    if (isPooled) {
      this.localSettings = settings;
      poolUsers.add(this.poolUser);
      // A setting that the server refuses should fail the connection, as it does without a pooler.
      if (this.address.optionSettings.size + this.address.variableSettings.size > 0) await this.query('');
    } else await this.send([...settings, markSession(this.number)].join('; '));
    await this.endAbandoned();
  }

  get socket(): Socket {
    return this.client.connection.stream as Socket;
  }

  get isInTransaction(): boolean {
    return this.client.getTransactionStatus() !== 'I';
  }

  /**
   * Starts a transaction. `mode` follows BEGIN, and `first` are statements to run at its start. No query comes before
   * them, so they may choose its snapshot.
   */
  async begin(mode: string, ...first: string[]): Promise<void> {
    if (!this.isPooled) return void (await this.send([`BEGIN ${mode}`, ...first].join('; ')));
    const mark = markTransaction(this.number, this.address.applicationName);
    await this.sendFirst([`BEGIN ${mode}`, ...this.localSettings, ...this.userSettings, mark].join('; '));
    // These go apart, since a wait for a lock must not be taken for a wait for the pool.
    if (first.length > 0) await this.send(first.join('; '));
  }

  /** Behind a pooler, has each later transaction start with these SET LOCAL statements too. */
  keepSettings(statements: readonly string[]): void {
    this.userSettings.push(...statements);
  }

  /**
   * Without parameters, the text may hold several statements, and the result is the last one's. A transaction is
   * started with `begin`, and never with this.
   */
  async query(text: string, values: readonly (Parameter | Buffer)[] = []): Promise<Result> {
    if (!this.isPooled || this.isInTransaction) return this.send(text, values);
    try {
      await this.begin('');
      const result = await this.send(text, values);
      await this.send('COMMIT');
      return result;
    } catch (error) {
      await this.send('ROLLBACK').catch(() => undefined);
      if (conditionOf(error) !== 'refuses-transaction') throw error;
    }
    // VACUUM and its like can have no settings of ours. Without the user's search_path, one might find another table.
    if (this.userSettings.length + this.address.optionSettings.size > 0) {
      throw needsOwnSession('A statement that cannot run in a transaction would need the settings that you have made');
    }
    return this.send(text, values, text);
  }

  /** Runs a statement that the signal must not cut short. */
  async queryShielded(text: string): Promise<Result> {
    this.isShielded = true;
    return this.query(text).finally(() => (this.isShielded = false));
  }

  /** Lets the server hear from an idle connection. A failure is left for the next statement to report. */
  ping(): void {
    if (this.client.readyForQuery) this.send('').catch(() => undefined);
  }

  /**
   * Cuts the connection off if its link dies during a call. Returns the function to call when that is over.
   * `unmarkedSql` is the call's text, if it runs behind a pooler and in no transaction, where its backend has no mark.
   */
  watch(unmarkedSql?: string): () => void {
    const { address, server, instance, number } = this;
    return watchCall(
      this.socket,
      lastContact.get(address.label) === 'silent',
      (signal, isLast) => examine({ address, server, instance, number, unmarkedSql }, signal, isLast),
      (reason) => {
        lastContact.set(address.label, 'silent');
        this.fail(statementError(new Error(reason), address.label));
      },
    );
  }

  explain(error: unknown): LobportError {
    return error instanceof LobportError ? error : (this.failure ?? statementError(error, this.address.label));
  }

  /** Resolves when the server has said that it is ready again, which after an error comes a moment later. */
  async settle(): Promise<void> {
    const { client } = this;
    if (client.readyForQuery || this.socket.destroyed) return;
    await new Promise<void>((resolve) => {
      const done = (): void => (client.off('drain', done).off('end', done), resolve());
      client.on('drain', done).on('end', done);
    });
  }

  async close(): Promise<void> {
    this.signal.removeEventListener('abort', this.cutOff);
    poolUsers.delete(this.poolUser);
    let isClean = !this.socket.destroyed && this.client.readyForQuery;
    const timer = setTimeout(() => ((isClean = false), this.socket.destroy()), GOODBYE_MS);
    if (isClean) {
      // A pooler would throw away a session that is left in a transaction.
      if (this.isPooled && this.isInTransaction) await this.send('ROLLBACK').catch(() => undefined);
      if (!this.isInTransaction) await this.endAbandoned().catch(() => undefined);
    }
    if (!this.socket.destroyed) await this.client.end().catch(() => undefined);
    clearTimeout(timer);
    releaseNumber(this.number);
    if (!isClean) mayHaveAbandoned.add(this.address.label);
  }

  private async endAbandoned(): Promise<void> {
    const { label } = this.address;
    if (!mayHaveAbandoned.delete(label)) return;
    try {
      await endAbandoned(this.ask);
    } catch (error) {
      mayHaveAbandoned.add(label);
      throw error;
    }
  }

  private fail(error: LobportError): void {
    this.failure ??= error;
    this.socket.destroy();
  }

  /** Sends what a pooler has to find a session for. */
  private async sendFirst(text: string): Promise<Result> {
    const stop = limitPoolWait(this.address.label, (error) => this.fail(error));
    return this.send(text).finally(stop);
  }

  private async send(
    text: string,
    values: readonly (Parameter | Buffer)[] = [],
    unmarkedSql?: string,
  ): Promise<Result> {
    const stop = this.watch(unmarkedSql);
    try {
      const result: Result | Result[] = await this.client.query({ text, values: [...values], rowMode: 'array' });
      return [result].flat().at(-1) as Result;
    } catch (error) {
      await this.settle();
      throw this.explain(error);
    } finally {
      stop();
    }
  }
}
