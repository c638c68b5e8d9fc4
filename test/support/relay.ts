import net from 'node:net';
import type { TestDatabase } from './databases';

/**
 * What happens to a connection at some message. `before` and `after` drop it, before or after the server gets the
 * message. `freeze` passes nothing more in either direction, and keeps both of its sockets open.
 */
export type Cut = 'before' | 'after' | 'freeze' | undefined;

const sockets: net.Socket[] = [];

afterAll(() => sockets.splice(0).forEach((socket) => socket.destroy()));

/**
 * The database behind a relay on loopback, which asks `decide` about each message of each of its clients.
 * A client's hanging up is an empty message.
 */
export async function unreliable(
  db: TestDatabase,
  decide: (message: string, connection: object) => Cut,
): Promise<TestDatabase> {
  const url = new URL(db.url);
  const [port, host] = [Number(url.port || 5432), url.hostname];
  const relay = net.createServer({ noDelay: true, allowHalfOpen: true }, (client) => {
    const server = net.connect({ port, host, noDelay: true });
    sockets.push(client, server);
    let isFrozen = false;
    const hangUp = () => isFrozen || decide('', client) === 'freeze' || server.end();
    server.on('error', () => undefined).pipe(client);
    client.on('error', () => undefined);
    client.on('end', hangUp).on('close', hangUp);
    client.on('data', (message) => {
      if (isFrozen) return;
      const cut = decide(message.toString('latin1'), client);
      if (!cut || cut === 'after') server.write(message);
      if (!cut) return;
      server.unpipe(client).resume();
      if (cut === 'freeze') isFrozen = true;
      else client.destroy();
    });
  });
  await new Promise<void>((resolve) => relay.unref().listen(0, '127.0.0.1', resolve));
  url.host = `127.0.0.1:${(relay.address() as net.AddressInfo).port}`;
  url.searchParams.set('sslmode', 'disable');
  return { ...db, url: url.href };
}

export function atNth(nth: number, pattern: RegExp, cut: Cut) {
  return (message: string) => (pattern.test(message) && --nth === 0 ? cut : undefined);
}
