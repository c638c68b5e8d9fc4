import { Socket, type SocketConstructorOpts } from 'node:net';

const CHUNK_BYTES = 256 * 1024;

/** Reads into one buffer. A plain socket makes one for each chunk, and collecting those is much of a large COPY's time. */
export class LendingSocket extends Socket {
  /** While this is set, a chunk lasts only until its listeners have returned. */
  lendsChunks = false;

  constructor() {
    const buffer = Buffer.allocUnsafeSlow(CHUNK_BYTES);
    const callback = (length: number): void => {
      const chunk = buffer.subarray(0, length);
      this.emit('data', this.lendsChunks ? chunk : Buffer.from(chunk));
    };
    super({ onread: { buffer, callback } } as SocketConstructorOpts);
  }
}
