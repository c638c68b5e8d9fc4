import { createReadStream, readdirSync, statSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { addAbortSignal, pipeline, type Readable } from 'node:stream';
import { createUnzip } from 'node:zlib';
import picomatch from 'picomatch';
import { READ_BYTES } from '../../engine/batch-builder';
import { BufferPool, type Lease } from '../../engine/buffer-pool';
import { LobportError, codeOf, messageOf } from '../../errors';
import { refuseUtf16, toUtf8 } from './encodings';

/** The file name that stands for standard input or output. */
export const STANDARD_STREAM = '-';

const STREAM_CHUNK_BYTES = 256 * 1024;

function isCompressed(path: string): boolean {
  return /\.(gz|deflate)$/i.test(path);
}

/** The files that a name stands for, in order. `*` and `?` are wildcards in its last part, unless a file has that name. */
export function matchFiles(pattern: string): string[] {
  if (pattern === STANDARD_STREAM || statSync(pattern, { throwIfNoEntry: false })) return [pattern];
  const folder = dirname(pattern);
  if (!/[*?]/.test(basename(pattern)) || !statSync(folder, { throwIfNoEntry: false })) return [];
  const matches = picomatch(basename(pattern).replace(/[^*?\w.]/g, '\\$&'));
  return readdirSync(folder)
    .filter((name) => matches(name))
    .sort()
    .map((name) => join(folder, name))
    .filter((path) => statSync(path).isFile());
}

export interface ByteSource {
  /** Reads some bytes; none only at the end. */
  read(target: Buffer, offset: number): Promise<number>;
  /** How much of the stored file has been read. */
  storedBytesRead(): number;
  close(): Promise<void>;
}

/** A view of a file that slides forward. The bytes of earlier steps last only for whoever has retained their `lease`. */
export class InputWindow {
  bytes: Buffer = Buffer.alloc(0);
  lease?: Lease;
  /** Where `bytes` starts in the (decompressed, decoded) file. */
  offset = 0;
  /** `bytes` reaches the end of the file. */
  isLast = false;
  private readonly pool: BufferPool;

  constructor(
    readonly source: ByteSource,
    private readonly stepBytes = READ_BYTES,
  ) {
    this.pool = new BufferPool(stepBytes);
  }

  /** Keeps the bytes from `keepFrom` on, which then start at 0, and reads at least half a step more behind them. */
  async advance(keepFrom: number): Promise<void> {
    const kept = this.bytes.length - keepFrom;
    const lease = this.pool.lease(2 * kept > this.stepBytes ? kept + this.stepBytes : this.stepBytes);
    const next = lease.bytes;
    let length = this.bytes.copy(next, 0, keepFrom);
    while (length < next.length && !this.isLast) {
      const count = await this.source.read(next, length);
      length += count;
      this.isLast = count === 0;
    }
    this.offset += keepFrom;
    this.bytes = next.subarray(0, length);
    this.lease?.release();
    this.lease = lease;
  }
}

/** Opens a file, decompressing it if its name says so, and turning a named encoding into UTF-8. */
export async function openSource(path: string, encoding: string, signal: AbortSignal): Promise<ByteSource> {
  if (path !== STANDARD_STREAM && !isCompressed(path) && encoding === 'utf-8') return openPlainFile(path);
  const stored =
    path === STANDARD_STREAM ? process.stdin : createReadStream(path, { highWaterMark: STREAM_CHUNK_BYTES });
  addAbortSignal(signal, stored);
  const bytes = isCompressed(path) ? decompress(stored, path) : (stored as AsyncIterable<Buffer>);
  return {
    ...sourceOf(encoding === 'utf-8' ? bytes : toUtf8(bytes, encoding, path)),
    storedBytesRead: () => stored.bytesRead,
    close: async () => void stored.destroy(),
  };
}

/** Like `openSource`, for a file that must be text in that encoding. */
export async function openText(path: string, encoding: string, signal: AbortSignal): Promise<ByteSource> {
  const source = await openSource(path, encoding, signal);
  let isFirst = true;
  return {
    ...source,
    async read(target, offset) {
      const count = await source.read(target, offset);
      if (isFirst) refuseUtf16(target.subarray(offset, offset + count), path);
      isFirst = false;
      return count;
    },
  };
}

export function sourceOf(chunks: AsyncIterable<Buffer>): ByteSource {
  const iterator = chunks[Symbol.asyncIterator]();
  let pending: Buffer = Buffer.alloc(0);
  let total = 0;
  return {
    async read(target, offset) {
      while (pending.length === 0) {
        const next = await iterator.next();
        if (next.done) return 0;
        pending = next.value;
      }
      const count = pending.copy(target, offset);
      pending = pending.subarray(count);
      total += count;
      return count;
    },
    storedBytesRead: () => total,
    close: async () => undefined,
  };
}

/** Reads straight into the window, which spares a copy of every byte. */
async function openPlainFile(path: string): Promise<ByteSource> {
  const file = await open(path);
  let total = 0;
  return {
    async read(target, offset) {
      const { bytesRead } = await file.read(target, offset, target.length - offset, null);
      total += bytesRead;
      return bytesRead;
    },
    storedBytesRead: () => total,
    close: () => file.close(),
  };
}

async function* decompress(stored: Readable, file: string): AsyncGenerator<Buffer> {
  try {
    yield* pipeline(stored, createUnzip({ chunkSize: STREAM_CHUNK_BYTES }), () => undefined);
  } catch (cause) {
    if (!codeOf(cause)?.startsWith('Z_')) throw cause;
    const message = `The file cannot be decompressed: ${messageOf(cause)}.`;
    const remedy = 'Check that it is a complete gzip file.';
    throw new LobportError({ code: 'CORRUPT_FILE', message, remedy, place: { file } }, { cause });
  }
}
