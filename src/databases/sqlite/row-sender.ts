// Hands batches to the writing thread, with their LOBs.
import { NULL_LENGTH, lobSlot, type Batch } from '../../engine/batch';
import { READ_FIELDS } from '../../engine/batch-builder';
import { BufferPool } from '../../engine/buffer-pool';
import type { Refusal } from '../../engine/contracts';
import { LobFileError } from '../../lobs/lob';
import type { Rows } from './sink';

/** Rows with LOBs go in pieces of about this size, so that some are written while the next are read. */
const PIECE_BYTES = 512 * 1024;
const MOST_PIECES_AHEAD = 3;
/** A field's start and its length. They lie before the values, since a copy in each thread would be garbage in each. */
const INDEX_BYTES_PER_FIELD = Float64Array.BYTES_PER_ELEMENT + Int32Array.BYTES_PER_ELEMENT;
/** Holds a batch of the default size, with the index of READ_FIELDS fields. */
const SHARED_BYTES = 5 * 1024 * 1024;

/**
 * Memory that both threads see. The garbage collector is slow to free such, so there is one pool for the process, and a
 * piece that is too large for it gets ordinary memory, which goes over to the other thread.
 */
const pool = new BufferPool(SHARED_BYTES, (size) => Buffer.from(new SharedArrayBuffer(size)));

export type WriteRows = (rows: Rows, tolerated: number) => Promise<readonly Refusal[]>;

/** As `Sink.write`. */
export async function sendRows(batch: Batch, tolerated: number, write: WriteRows): Promise<Refusal[]> {
  const sent: Promise<Refusal[]>[] = [];
  try {
    for (let from = 0; from < batch.rowCount;) {
      const piece = batch.slice(from, endOfPiece(batch, from));
      const { rowCount, refusals } = sendPiece(piece, from, tolerated, write);
      // A failure is met when its turn comes.
      refusals.catch(() => undefined);
      sent.push(refusals);
      await sent.at(piece.valueBytes() > SHARED_BYTES ? -1 : -MOST_PIECES_AHEAD);
      from += rowCount;
    }
  } finally {
    await Promise.allSettled(sent);
  }
  return (await Promise.all(sent)).flat();
}

function endOfPiece(batch: Batch, from: number): number {
  const end = Math.min(batch.rowCount, from + Math.ceil(READ_FIELDS / batch.width));
  if (batch.lobs.length === 0) return end;
  let to = from;
  for (let bytes = 0; to < end && bytes < PIECE_BYTES; to++) bytes += batch.valueBytes(to, to + 1);
  return to;
}

/** Deals with the rows up to and including the first whose LOB cannot be read. `first` is the number of the first. */
function sendPiece(
  piece: Batch,
  first: number,
  tolerated: number,
  write: WriteRows,
): { rowCount: number; refusals: Promise<Refusal[]> } {
  const inline = piece.lengths.length * INDEX_BYTES_PER_FIELD + piece.span().length;
  const lease = pool.lease(piece.usedLobs().reduce((sum, { length }) => sum + length, inline));
  const { rows, unreadable } = pack(piece, lease.bytes);
  const refusals = write(rows, tolerated)
    .finally(() => lease.release())
    .then((refused) => [...refused, ...unreadable].map((refusal) => ({ ...refusal, row: first + refusal.row })));
  return { rowCount: rows.rowCount + unreadable.length, refusals };
}

function pack(batch: Batch, bytes: Buffer): { rows: Rows; unreadable: Refusal[] } {
  const span = batch.span();
  const starts = new Float64Array(bytes.buffer, 0, batch.lengths.length);
  const lengths = new Int32Array(bytes.buffer, starts.byteLength, starts.length);
  lengths.set(batch.lengths);
  const packed = { memory: bytes.buffer, starts, lengths };
  let used = starts.length * INDEX_BYTES_PER_FIELD;
  const shift = span.byteOffset - batch.bytes.byteOffset - used;
  used += span.copy(bytes, used);
  for (let field = 0; field < lengths.length; field++) {
    starts[field] = batch.starts[field] - shift;
    if (lengths[field] >= NULL_LENGTH) continue;
    const lob = batch.lobs[lobSlot(lengths[field])];
    try {
      lob.copyTo(bytes, (starts[field] = used));
    } catch (problem) {
      if (!(problem instanceof LobFileError)) throw problem;
      const row = Math.floor(field / batch.width);
      return { rows: { ...packed, rowCount: row }, unreadable: [{ row, problem }] };
    }
    used += lengths[field] = lob.length;
  }
  return { rows: { ...packed, rowCount: batch.rowCount }, unreadable: [] };
}
