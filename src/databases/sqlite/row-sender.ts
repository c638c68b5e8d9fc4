import { NULL_LENGTH, lobSlot, type Batch } from '../../engine/batch';
import type { Refusal } from '../../engine/contracts';
import { LobFileError } from '../../lobs/lob';
import type { Rows } from './sink';

/** Rows are sent on once this much of their LOBs has been read, so that they are written while the next are read. */
const PIECE_BYTES = 256 * 1024;

/** Hands batches to the writing thread, with their LOBs, in memory that both threads see. */
export class RowSender {
  private shared = Buffer.from(new SharedArrayBuffer(0));

  constructor(private readonly write: (rows: Rows, tolerated: number) => Promise<readonly Refusal[]>) {}

  /** As `Sink.write`. */
  async send(batch: Batch, tolerated: number): Promise<Refusal[]> {
    const pieces: Promise<readonly Refusal[]>[] = [];
    try {
      for (const piece of this.start(batch, tolerated)) pieces.push(piece);
    } finally {
      // The shared memory is in use until every piece is done with.
      await Promise.allSettled(pieces);
    }
    return (await Promise.all(pieces)).flat();
  }

  /** Gives the refusals of each run of rows, in order. */
  private *start(batch: Batch, tolerated: number): Generator<Promise<readonly Refusal[]>> {
    const { width, rowCount, lobs } = batch;
    const span = batch.span();
    const spanStart = span.byteOffset - batch.bytes.byteOffset;
    let used = spanStart + span.length;
    const bytes = this.reserve(batch.usedLobs().reduce((sum, { length }) => sum + length, used));
    span.copy(bytes, spanStart);
    const [starts, lengths] = [new Float64Array(batch.starts), batch.lengths.slice()];
    const sendRows = async (from: number, to: number): Promise<Refusal[]> => {
      const [first, last] = [from * width, to * width];
      const index = { starts: starts.slice(first, last), lengths: lengths.slice(first, last) };
      const refusals = await this.write({ ...index, memory: bytes.buffer, rowCount: to - from }, tolerated);
      return refusals.map((refusal) => ({ ...refusal, row: from + refusal.row }));
    };

    let [from, sent] = [0, used];
    for (let row = 0; row < rowCount && lobs.length > 0; row++) {
      try {
        for (let field = row * width; field < (row + 1) * width; field++) {
          if (lengths[field] >= NULL_LENGTH) continue;
          const lob = lobs[lobSlot(lengths[field])];
          lob.copyTo(bytes, (starts[field] = used));
          used += lengths[field] = lob.length;
        }
        if (used - sent < PIECE_BYTES) continue;
        yield sendRows(from, row + 1);
      } catch (error) {
        if (!(error instanceof LobFileError)) throw error;
        yield sendRows(from, row);
        yield Promise.resolve([{ row, problem: error }]);
      }
      [from, sent] = [row + 1, used];
    }
    yield sendRows(from, rowCount);
  }

  private reserve(length: number): Buffer<SharedArrayBuffer> {
    // Pages that are never written take no memory.
    if (length > this.shared.length) this.shared = Buffer.from(new SharedArrayBuffer(Math.ceil(1.5 * length)));
    return this.shared;
  }
}
