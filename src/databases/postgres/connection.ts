import type { Duplex } from 'node:stream';
import pg from 'pg';
import pgpass from 'pgpass';
import { LobportError } from '../../errors';
import type { Parameter } from '../contract';
import type { Address } from './address';
import { connectError, serverErrorOf, statementError } from './errors';
import { LendingSocket } from './socket';

/**
 * Text forms that read back exactly, and no timer that would end a long load. The server notices within a minute that
 * a machine has gone, and lets go of its locks. The time zone stays the user's.
 */
const SETTINGS = [
  'DateStyle = ISO',
  'IntervalStyle = postgres',
  'extra_float_digits = 3',
  'bytea_output = hex',
  'standard_conforming_strings = on',
  'statement_timeout = 0',
  'idle_in_transaction_session_timeout = 0',
  'tcp_keepalives_idle = 30',
  'tcp_keepalives_interval = 10',
  'tcp_keepalives_count = 3',
]
  .map((setting) => `SET ${setting}`)
  .join('; ');

const AS_TEXT = { getTypeParser: () => (text: string) => text };
const KEEP_ALIVE_MS = 30_000;

/** The servers that have answered, and so are worth waiting for. */
const known = new Set<string>();

export type Result = pg.QueryArrayResult<(string | null)[]>;

/** One connection, which throws only lobport's errors and is cut off when the signal fires. */
export class Connection {
  private isShielded = false;
  private readonly cutOff = (): void => void (this.isShielded || this.socket.destroy());

  private constructor(
    readonly client: pg.Client,
    readonly address: Address,
    private readonly signal: AbortSignal,
  ) {
    // A lost connection also fails the statement that is running, or else the next one.
    client.on('error', () => undefined);
    signal.addEventListener('abort', this.cutOff);
  }

  static async open(address: Address, signal: AbortSignal): Promise<Connection> {
    let failure: unknown;
    for (const ssl of address.transports()) {
      signal.throwIfAborted();
      const client = new pg.Client({
        ...address.server,
        ssl,
        stream: () => new LendingSocket(),
        password: () => findPassword(address),
        options: address.options,
        application_name: address.applicationName,
        connectionTimeoutMillis: address.connectMilliseconds,
        keepAlive: true,
        keepAliveInitialDelayMillis: KEEP_ALIVE_MS,
        types: AS_TEXT,
      });
      const connection = new Connection(client, address, signal);
      try {
        await client.connect();
        await client.query(SETTINGS);
        known.add(address.label);
        return connection;
      } catch (error) {
        await connection.close();
        const explained = connectError(error, address.label, known.has(address.label));
        if (explained.retry || serverErrorOf(error)?.code === '28P01') throw explained;
        // The server's own word says more than that a transport is not on offer.
        if (!serverErrorOf(failure)) failure = explained;
      }
    }
    throw failure;
  }

  get socket(): Duplex {
    return this.client.connection.stream;
  }

  /** Starts a transaction. `mode` follows BEGIN, and `first` are statements to run in the same round trip. */
  async begin(mode: string, ...first: string[]): Promise<void> {
    await this.query([`BEGIN ${mode}`, ...first].join('; '));
  }

  /** Without parameters, the text may hold several statements, and the result is the last one's. */
  async query(text: string, values: readonly Parameter[] = []): Promise<Result> {
    try {
      const result: Result | Result[] = await this.client.query({ text, values: [...values], rowMode: 'array' });
      return [result].flat().at(-1) as Result;
    } catch (error) {
      throw this.explain(error);
    }
  }

  /** Runs a statement that the signal must not cut short. */
  async queryShielded(text: string): Promise<Result> {
    this.isShielded = true;
    return this.query(text).finally(() => (this.isShielded = false));
  }

  explain(error: unknown): LobportError {
    return error instanceof LobportError ? error : statementError(error, this.address.label);
  }

  async close(): Promise<void> {
    this.signal.removeEventListener('abort', this.cutOff);
    // A server that has gone silent would never answer the goodbye.
    const timer = setTimeout(() => this.socket.destroy(), 1000);
    if (!this.socket.destroyed) await this.client.end().catch(() => undefined);
    clearTimeout(timer);
  }
}

async function findPassword(address: Address): Promise<string> {
  const { server } = address;
  const find = (host: string): Promise<unknown> => new Promise((found) => pgpass({ ...server, host }, found));
  // In .pgpass, `localhost` also stands for a socket.
  const password =
    address.password() ?? (await find(server.host)) ?? (server.host.startsWith('/') && (await find('localhost')));
  if (typeof password === 'string') return password;
  throw new Error('the server asks for a password, and none is in the URL, PGPASSWORD or ~/.pgpass');
}
