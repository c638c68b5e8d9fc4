// Large objects come with their rows, in one COPY. Each field holds the first piece of its object, which is most often
// all of it. The other pieces follow in extra rows of their own, and are joined here in a temporary file.
import { NULL_LENGTH, ORIGIN_WIDTH, lobSlot, type Batch, type Fault } from '../../../engine/batch';
import type { Problem } from '../../../errors';
import type { Spool } from '../../../lobs/temp-files';
import type { Schema } from '../../../schema/types';
import type { StoredColumn } from '../../contract';
import { sizeOf } from './columns';

/** A row with one such piece is still small enough for the decoder to keep in memory. */
const PIECE_BYTES = 896 * 1024;

/** What is sent after a row's own columns. Both are NULL in an ordinary row. */
const EXTRA_COLUMNS: readonly StoredColumn[] = [
  // How many rows of pieces follow this one.
  'pieces',
  // The position of a column, a space, and the number in it that names no object.
  'dangling',
].map((name) => ({ name, type: { kind: 'opaque' }, notNull: false, storedAs: 'text' }));

/** The columns of `withPieces`. */
export function columnsWithPieces(columns: readonly StoredColumn[]): StoredColumn[] {
  const sent = columns.map((column) => (column.isReference ? { ...column, storedAs: 'bytea' } : column));
  return [...sent, ...EXTRA_COLUMNS];
}

/** The rows of `query` in their order, with the content of each large object in place of its number. */
export function withPieces(query: string, columns: readonly StoredColumn[]): string {
  const objects = objectColumns(columns);
  const each = (sql: (at: number) => string): string => objects.map(sql).join(', ');
  const heads = each(
    (at) => `(SELECT lo_get(oid, 0, ${PIECE_BYTES}) FROM pg_largeobject_metadata WHERE oid = c${at}) AS head${at}`,
  );
  const counts = each(
    (at) =>
      `CASE WHEN octet_length(head${at}) = ${PIECE_BYTES} THEN (${sizeOf(`c${at}`)} - 1) / ${PIECE_BYTES} END AS more${at}`,
  );
  const most = `greatest(0, ${each((at) => `more${at}`)})`;
  const fields = columns.map((_, at) =>
    objects.includes(at)
      ? `CASE WHEN piece = 0 THEN head${at} WHEN piece <= more${at} THEN lo_get(c${at}, piece * ${PIECE_BYTES}, ${PIECE_BYTES}) END`
      : `CASE WHEN piece = 0 THEN c${at} END`,
  );
  const dangling = `coalesce(${each((at) => `CASE WHEN head${at} IS NULL THEN '${at} ' || c${at} END`)})`;
  // OFFSET 0 keeps the planner from merging the levels, and so from reading an object once for each use of it.
  return `SELECT ${fields.join(', ')}, nullif(${most}, 0)::text, ${dangling} FROM (
    SELECT *, generate_series(0, ${most}) AS piece FROM (
      SELECT *, ${counts} FROM (
        SELECT *, ${heads} FROM (${query}) AS query (${columns.map((_, at) => `c${at}`).join(', ')})
      OFFSET 0) AS headed
    OFFSET 0) AS counted) AS pieces`;
}

/** Turns the batches of `withPieces` into rows of `schema`. */
export async function* joinPieces(
  batches: AsyncIterable<Batch>,
  columns: readonly StoredColumn[],
  schema: Schema<unknown>,
  newSpool: () => Spool,
): AsyncGenerator<Batch> {
  const objects = objectColumns(columns);
  let rowsBefore = 0;
  let joining: { first: Batch; left: number; spools: Map<number, Spool> } | undefined;
  const ownColumns = (sent: Batch): Batch => {
    const origins = sent.origins.slice();
    for (let row = 0; row < sent.rowCount; row++) origins[row * ORIGIN_WIDTH] = ++rowsBefore;
    return sent.project([...columns.keys()]).with({ schema, origins, faults: danglingIn(sent), lease: sent.lease });
  };

  for await (const batch of batches) {
    const piecesAfter = (row: number): number => Number((batch.field(row, columns.length) as Buffer | null) ?? 0);
    const holdsOnlyPieces = joining !== undefined && joining.left >= batch.rowCount;
    for (let row = 0; row < batch.rowCount;) {
      if (!joining) {
        const from = row;
        while (row < batch.rowCount && piecesAfter(row) === 0) row++;
        if (row > from) yield ownColumns(batch.slice(from, row));
        if (row === batch.rowCount) break;
        const first = ownColumns(batch.select([row]));
        const filled = objects.filter((column) => first.lengths[column] !== NULL_LENGTH);
        joining = { first, left: piecesAfter(row) + 1, spools: new Map(filled.map((column) => [column, newSpool()])) };
      }
      for (const [column, spool] of joining.spools) appendPiece(spool, batch.field(row, column));
      row++;
      if (--joining.left > 0) continue;
      yield withSpooled(joining.first, joining.spools);
      joining = undefined;
    }
    if (holdsOnlyPieces) batch.lease?.release();
  }
}

function objectColumns(columns: readonly StoredColumn[]): number[] {
  return [...columns.keys()].filter((at) => columns[at].isReference);
}

function appendPiece(spool: Spool, piece: ReturnType<Batch['field']>): void {
  if (Buffer.isBuffer(piece)) return spool.write(piece);
  for (const chunk of piece?.chunks() ?? []) spool.write(chunk);
  piece?.release();
}

/** A single row, with the joined values in place of their first pieces. */
function withSpooled(row: Batch, spools: ReadonlyMap<number, Spool>): Batch {
  const [lengths, lobs] = [row.lengths.slice(), [...row.lobs]];
  for (const [column, spool] of spools) lengths[column] = lobSlot(lobs.push(spool.finish()) - 1);
  return row.with({ lengths, lobs });
}

function danglingIn(sent: Batch): Map<number, Fault> {
  const faults = new Map<number, Fault>();
  for (let row = 0; row < sent.rowCount; row++) {
    const found = sent.field(row, sent.width - 1) as Buffer | null;
    if (!found) continue;
    const [column, number] = found.toString().split(' ');
    faults.set(row, { column: Number(column), problem: noSuchObject(number) });
  }
  return faults;
}

function noSuchObject(number: string): Problem {
  return {
    code: 'LARGE_OBJECT_MISSING',
    message: `The row names the large object ${number}, which does not exist.`,
    remedy: 'Restore the object, or set the column to NULL.',
  };
}
