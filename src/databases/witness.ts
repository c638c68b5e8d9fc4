// A count cannot tell a table that still holds a load's rows from one that was emptied and filled with others. So a
// checkpoint names some of its rows, by a digest of a few plain values: the log holds no data, and a change of a
// column's type or a dump and restore does not hide the row.
import { createHash } from 'node:crypto';
import type { Batch } from '../engine/batch';
import type { Change, Dialect, Session, StoredColumn, Table } from './contract';
import { quoteName, quoteRows, quoteText } from './sql-text';

const MOST_COLUMNS = 4;
const INTEGER = /^-?\d+$/;
/** Text that has the same bytes in every encoding. */
const PLAIN_TEXT = /^[ -~]*$/;
const LONGEST_VALUE = 256;

type Witness = [columns: string[], digest: string];

export function sha256(text: string): string {
  return createHash('sha256').update(text).digest('hex');
}

/** Undefined where a trigger may have changed the row, or it has no value that reads back as the same text. */
export function witnessOf(change: Change, batch: Batch, row: number): string | undefined {
  if (change.kind !== 'insert' || change.table.orderMatters) return undefined;
  const fields = change.columns
    .flatMap((column, field) => {
      const value = batch.field(row, field);
      const text = Buffer.isBuffer(value) && value.length <= LONGEST_VALUE ? value.toString('latin1') : undefined;
      return text !== undefined && readsBack(column, text) ? [{ name: column.name, text }] : [];
    })
    .slice(0, MOST_COLUMNS);
  const witness: Witness = [fields.map(({ name }) => name), sha256(fields.map(({ text }) => text).join('|'))];
  return fields.length > 0 ? JSON.stringify(witness) : undefined;
}

function readsBack({ storedAs, type }: StoredColumn, text: string): boolean {
  if (/^int(eger|\d)$/.test(storedAs)) return INTEGER.test(text);
  return ['text', 'varchar'].includes(storedAs) && ['varchar', 'clob'].includes(type.kind) && PLAIN_TEXT.test(text);
}

/** Whether the table has one of the rows. Undefined if they cannot be looked for. */
export async function findWitness(
  session: Session,
  dialect: Dialect,
  table: Table,
  witnesses: readonly string[],
): Promise<boolean | undefined> {
  if (!dialect.sha256) return undefined;
  const conditions = witnesses
    .map((witness) => JSON.parse(witness) as Witness)
    .filter(([columns]) => columns.every((name) => table.columns.some((column) => column.name === name)))
    .map(([columns, digest]) => {
      const text = columns
        .map((name) => `CAST(${quoteName(name)} AS TEXT)`)
        .map((value) => `CASE WHEN octet_length(${value}) <= ${LONGEST_VALUE} THEN ${value} END`)
        .join(" || '|' || ");
      return `${dialect.sha256?.(text)} = ${quoteText(digest)}`;
    });
  if (conditions.length === 0) return undefined;
  const sql = `SELECT 1 FROM ${quoteRows(table.name)} WHERE ${conditions.join(' OR ')} LIMIT 1`;
  return (await session.query(sql)).length > 0;
}
