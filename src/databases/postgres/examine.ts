// Asks the server, on a connection made for the purpose, what has become of a call that has gone silent.
import type { Address, Server } from './address';
import { SERVER_START, endAbandoned, endOwn, isAtWork, type Ask } from './backends';
import { mayPassAtLogin, serverErrorOf } from './errors';
import { logIn, type Client, type Result } from './login';
import { PATIENCE, waitFor } from './patience';
import type { Verdict } from './watchdog';

/** One of the running servers that an address may lead to. */
export interface Instance {
  readonly start: string | null;
  readonly isStandby: boolean;
}

export interface SilentCall {
  readonly address: Address;
  readonly server: Server;
  /** Where its connection arrived, if it has got so far. */
  readonly instance?: Instance;
  /** The number of its connection. */
  readonly number: number;
  /** Its SQL, where its backend cannot bear that number. */
  readonly unmarkedSql?: string;
}

/** Never throws. With `endsIfStuck`, the backend of a call that is stuck is ended, since it may hold locks. */
export async function examine(
  { address, server, instance, number, unmarkedSql }: SilentCall,
  signal: AbortSignal,
  endsIfStuck: boolean,
): Promise<Verdict> {
  let client: Client;
  try {
    client = await logIn(address, server, signal, waitFor(PATIENCE.answer));
  } catch (error) {
    // A server that refuses the login, perhaps for having too many, is there. One that cannot be reached is not.
    return mayPassAtLogin(error) && !serverErrorOf(error) ? 'stuck' : 'unknown';
  }
  const cutOff = (): void => void client.connection.stream.destroy();
  const timer = setTimeout(cutOff, waitFor(PATIENCE.answer));
  const ask: Ask = async (text) => ([await client.query({ text, rowMode: 'array' })].flat().at(-1) as Result).rows;
  signal.addEventListener('abort', cutOff);
  try {
    // An address may lead to any of several standbys, and one knows nothing of another's sessions.
    const [[start, inRecovery]] = await ask(`SELECT ${SERVER_START}, pg_is_in_recovery()`);
    if (instance && start !== instance.start && (instance.isStandby || inRecovery === 't')) return 'unknown';
    const isWorking = await isAtWork(ask, number, unmarkedSql);
    // The call may be waiting for a lock that one of our own dead connections holds.
    if (isWorking) await endAbandoned(ask);
    else if (endsIfStuck) await endOwn(ask, number);
    return isWorking ? 'working' : 'stuck';
  } catch {
    // Most likely a pooler has no session for the question, which the silent call itself may be the cause of.
    return 'unknown';
  } finally {
    if (!client.connection.stream.destroyed) await client.end().catch(() => undefined);
    clearTimeout(timer);
  }
}
