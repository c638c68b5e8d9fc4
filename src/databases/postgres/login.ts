// Logs in to one server, as strictly as the address asks.
import type { Duplex } from 'node:stream';
import pg from 'pg';
import pgpass from 'pgpass';
import type { Address, Server } from './address';
import { mayPassAtLogin, serverErrorOf } from './errors';
import { LendingSocket } from './socket';
import type { Transport } from './tls';

/** Where libpq's own default of no limit would leave a job hanging on a host that drops packets. */
const DEFAULT_CONNECT_SECONDS = 30;
const DEFAULT_KEEP_ALIVE_SECONDS = 30;
const WRONG_PASSWORD = '28P01';

const AS_TEXT = { getTypeParser: () => (text: string) => text };

export type Result = pg.QueryArrayResult<(string | null)[]>;

/** What `pg` has beyond its declared types. */
export interface Client extends pg.Client {
  /** The number that the server gave for itself at the login. */
  readonly processID: number;
  readonly readyForQuery: boolean;
  readonly connection: pg.Connection & { attachListeners(stream: Duplex): void };
  getStartupConf(): Record<string, string>;
}

/** Throws the driver's own error. `milliseconds` takes the place of `connect_timeout`. */
export async function logIn(
  address: Address,
  server: Server,
  signal: AbortSignal,
  milliseconds = 1000 * Number(address.keywords().connect_timeout ?? DEFAULT_CONNECT_SECONDS),
): Promise<Client> {
  let failure: unknown;
  for (const transport of server.transports()) {
    const attempt = (options?: string): Promise<Client> =>
      logInOver(transport, { address, server, options, signal, milliseconds });
    try {
      return await attempt(address.keywords().options).catch((error: unknown) => {
        // PgBouncer refuses `options`. Behind a pooler, each transaction makes those settings itself.
        if (!serverErrorOf(error)?.message.startsWith('unsupported startup parameter')) throw error;
        return attempt();
      });
    } catch (error) {
      if (serverErrorOf(error)?.code === WRONG_PASSWORD || mayPassAtLogin(error)) throw error;
      // The server's own word says more than that a transport is not on offer.
      if (!serverErrorOf(failure)) failure = error;
    }
  }
  throw failure;
}

interface Login {
  readonly address: Address;
  readonly server: Server;
  readonly options?: string;
  readonly signal: AbortSignal;
  readonly milliseconds: number;
}

async function logInOver(ssl: Transport, { address, server, options, signal, milliseconds }: Login): Promise<Client> {
  signal.throwIfAborted();
  const keywords = address.keywords();
  const config = {
    host: server.host,
    port: server.port,
    user: address.user,
    ssl,
    sslnegotiation: ssl && keywords.sslnegotiation === 'direct' ? 'direct' : 'postgres',
    enableChannelBinding: ssl !== false && keywords.channel_binding !== 'disable',
    stream: () => new LendingSocket(),
    password(): Promise<string> {
      // This comes first, so that a server which asks in a way that is not allowed never gets the password.
      requireAllowed(exchange, address);
      return findPassword(address, server);
    },
    connectionTimeoutMillis: milliseconds,
    keepAlive: Number(keywords.keepalives) !== 0,
    keepAliveInitialDelayMillis: 1000 * Number(keywords.keepalives_idle ?? DEFAULT_KEEP_ALIVE_SECONDS),
    types: AS_TEXT,
  };
  const client = new pg.Client(config as pg.ClientConfig) as Client;
  // Left to itself, `pg` would add what it finds in the environment.
  const startup = { user: address.user, database: address.database, application_name: address.applicationName };
  client.getStartupConf = () => (options ? { ...startup, options } : startup);
  // A lost connection also fails the statement that is running, or else the next one.
  client.on('error', () => undefined);
  catchUnknownMessages(client);
  const exchange = followExchange(client, config.enableChannelBinding);
  const cutOff = (): void => void client.connection.stream.destroy();
  signal.addEventListener('abort', cutOff);
  try {
    await client.connect();
    requireAllowed(exchange, address);
    if (exchange.awaitsProof) throw new Error('the server did not prove that it knows the password');
    return client;
  } catch (error) {
    cutOff();
    throw error;
  } finally {
    signal.removeEventListener('abort', cutOff);
  }
}

/** How the server has asked us to log in. */
interface Exchange {
  method: string;
  bindsChannel: boolean;
  /** SCRAM ends with the server's proof, and that has not come. */
  awaitsProof: boolean;
}

function followExchange({ connection }: Client, canBind: boolean): Exchange {
  const exchange = { method: 'none', bindsChannel: false, awaitsProof: false };
  connection.on('authenticationCleartextPassword', () => (exchange.method = 'password'));
  connection.on('authenticationMD5Password', () => (exchange.method = 'md5'));
  connection.on('authenticationSASL', ({ mechanisms }: { mechanisms: string[] }) => {
    exchange.method = 'scram-sha-256';
    exchange.bindsChannel = canBind && mechanisms.includes('SCRAM-SHA-256-PLUS');
    exchange.awaitsProof = true;
  });
  connection.on('authenticationSASLFinal', () => (exchange.awaitsProof = false));
  return exchange;
}

function requireAllowed({ method, bindsChannel }: Exchange, address: Address): void {
  if (!address.loginMethods.includes(method)) {
    throw new Error(`the server's way to log in is "${method}", which require_auth does not allow`);
  }
  if (address.keywords().channel_binding === 'require' && !(bindsChannel && method === 'scram-sha-256')) {
    throw new Error('channel_binding=require needs TLS and a SCRAM password, and the server does not use both');
  }
}

/** `pg` throws from the socket's listener, which would end the process, when it is asked for a GSSAPI login. */
function catchUnknownMessages({ connection }: Client): void {
  const attach = connection.attachListeners.bind(connection);
  connection.attachListeners = (stream) => {
    attach(stream);
    const parse = stream.listeners('data').at(-1) as (chunk: Buffer) => void;
    stream.off('data', parse).on('data', (chunk: Buffer) => {
      try {
        parse(chunk);
      } catch (cause) {
        const message = 'the server sent what lobport cannot read, such as a request for a GSSAPI or SSPI login';
        stream.destroy(new Error(message, { cause }));
      }
    });
  };
}

async function findPassword(address: Address, { name, port }: Server): Promise<string> {
  const { password: given, passfile } = address.keywords();
  const find = (host: string): Promise<unknown> =>
    new Promise((found) => {
      // `pgpass` takes its file's name only from the environment, and reads that before it returns.
      const environment = process.env;
      process.env = { ...environment, PGPASSFILE: passfile };
      pgpass({ host, port, user: address.user, database: address.database }, found);
      process.env = environment;
    });
  // In .pgpass, `localhost` also stands for a socket.
  const password = given ?? (await find(name)) ?? (name.startsWith('/') && (await find('localhost')));
  if (typeof password === 'string') return password;
  throw new Error('the server asks for a password, and none is in the URL, PGPASSWORD or ~/.pgpass');
}
