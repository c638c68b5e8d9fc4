// The objects of a batch are made just before its rows are sent, in the same savepoint. So whatever undoes a row
// undoes its objects too.
import { NULL_LENGTH, type Batch } from '../../../engine/batch';
import { ByteBuffer } from '../../../lobs/byte-buffer';
import type { Lob } from '../../../lobs/lob';
import type { StoredColumn } from '../../contract';
import type { Connection } from '../connection';

/** About how much content one statement carries. A larger value is sent in pieces of this size. */
const STATEMENT_BYTES = 2 * 1024 * 1024;
const ARRAY_HEADER_BYTES = 20;
const BYTEA_TYPE = 17;

const MAKE_OBJECTS = `SELECT lo_from_bytea(0, content) FROM unnest($1::bytea[]) AS content`;

export class ObjectWriter {
  private readonly objects: readonly number[];
  private readonly buffer = new ByteBuffer();

  constructor(
    private readonly connection: Connection,
    columns: readonly StoredColumn[],
  ) {
    this.objects = [...columns.keys()].filter((at) => columns[at].isReference);
  }

  /** Makes an object of each value. Returns their numbers, and the rows with those in place of the values. */
  async store(batch: Batch): Promise<{ rows: Batch; made: string[] }> {
    const made = new Map<number, string>();
    let waiting: number[] = [];
    const sendWaiting = async (): Promise<void> => {
      if (waiting.length === 0) return;
      const { rows } = await this.connection.query(MAKE_OBJECTS, [this.finishArray(waiting.length)]);
      waiting.forEach((field, at) => made.set(field, rows[at][0] as string));
      waiting = [];
    };
    for (let row = 0; row < batch.rowCount; row++) {
      for (const column of this.objects) {
        const [field, value] = [row * batch.width + column, batch.field(row, column)];
        if (value === null) continue;
        if (!Buffer.isBuffer(value) && value.length > STATEMENT_BYTES) {
          await sendWaiting();
          made.set(field, await this.storeInPieces(value));
          continue;
        }
        this.addElement(value, waiting.push(field) === 1);
        if (this.buffer.length >= STATEMENT_BYTES) await sendWaiting();
      }
    }
    await sendWaiting();
    return { rows: withTexts(batch, made), made: [...made.values()] };
  }

  /** The rows with NULL for each object, which is all that a limit on the size of a row counts. */
  withoutContent(batch: Batch): Batch {
    const lengths = batch.lengths.map((length, field) =>
      this.objects.includes(field % batch.width) ? NULL_LENGTH : length,
    );
    return batch.with({ lengths });
  }

  private addElement(value: Buffer | Lob, isFirst: boolean): void {
    const { buffer } = this;
    if (isFirst) buffer.length = 0;
    buffer.reserve(ARRAY_HEADER_BYTES + 4 + value.length);
    if (isFirst) buffer.length = ARRAY_HEADER_BYTES;
    buffer.view.setInt32(buffer.length, value.length);
    if (Buffer.isBuffer(value)) value.copy(buffer.bytes, buffer.length + 4);
    else value.copyTo(buffer.bytes, buffer.length + 4);
    buffer.length += 4 + value.length;
  }

  /** The binary form of an array starts with its dimensions, whether it has NULLs, its type, length and first index. */
  private finishArray(length: number): Buffer {
    [1, 0, BYTEA_TYPE, length, 1].forEach((word, at) => this.buffer.view.setInt32(4 * at, word));
    return this.buffer.contents();
  }

  private async storeInPieces(lob: Lob): Promise<string> {
    const { connection, buffer } = this;
    const [[number]] = (await connection.query('SELECT lo_create(0)')).rows as string[][];
    let offset = 0;
    buffer.length = 0;
    for (const chunk of lob.chunks()) {
      buffer.append(chunk);
      if (buffer.length < STATEMENT_BYTES && offset + buffer.length < lob.length) continue;
      await connection.query('SELECT lo_put($1, $2, $3)', [number, String(offset), buffer.contents()]);
      offset += buffer.length;
      buffer.length = 0;
    }
    return number;
  }
}

/** The rows with other text in some fields. They are made for the encoder, which does not look at `origins`. */
function withTexts(batch: Batch, texts: ReadonlyMap<number, string>): Batch {
  const bytes = new ByteBuffer();
  const [starts, lengths] = [batch.starts.slice(), batch.lengths.slice()];
  for (let field = 0; field < lengths.length; field++) {
    const [start, text] = [bytes.length, texts.get(field)];
    if (text !== undefined) bytes.appendText(text);
    else if (lengths[field] >= 0) bytes.append(batch.bytes, starts[field], starts[field] + lengths[field]);
    else continue;
    starts[field] = start;
    lengths[field] = bytes.length - start;
  }
  return batch.with({ bytes: bytes.contents(), starts, lengths });
}
