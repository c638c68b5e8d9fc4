// How a field is sent. The driver types a parameter by its JavaScript value, and not by its column.
import type { Batch } from '../../engine/batch';
import { LobportError, grouped } from '../../errors';
import { MAX_STRING_BYTES, isBinary, isLob, isSized, type ColumnType } from '../../schema/types';
import { INTEGER_DATE_BASE } from '../../schema/values/integer-date';
import { wouldChange } from '../../schema/values/verdict';
import { joined, type Statement, type StoredColumn, type Table } from '../contract';
import { quoteName, quoteTable } from '../sql-text';
import type { Cell } from './driver';

/** In bytes, and so at most as many characters. A longer VARCHAR parameter is cut, so longer text goes as a CLOB. */
export const LONGEST_INLINE_TEXT = 32_000;
/** With the fields' own lengths, this keeps a request under the 1 MB at which the driver might split it. */
export const REQUEST_BYTES = 900_000;

const NONCHARACTER = /\p{Noncharacter_Code_Point}/u;

/** A value that cannot be sent as it is. It costs its row, not the job. */
export class UnfitValue extends LobportError {}

/** Puts the escapes that give parameters their types before a statement. */
export function typed(types: readonly (string | undefined)[], sql: string): string {
  return types.map((type, at) => (type ? `{fn teradata_parameter(${at + 1}, ${type})}` : '')).join('') + sql;
}

/** The type of a parameter that is not a VARCHAR. It is always given, since a NULL would otherwise be a VARCHAR. */
export function wireType(
  { type, storedAs }: StoredColumn,
  isLong: boolean,
  mostBytes = MAX_STRING_BYTES,
): string | undefined {
  if (isLong) return isBinary(type) ? 'BLOB' : 'CLOB';
  if (isSized(type)) return isBinary(type) ? `VARBYTE(${Math.min(type.size, mostBytes)})` : undefined;
  if (type.kind === 'interval' || type.kind === 'period') return storedAs;
  return ({ integer: 'BIGINT', date: 'INTEGER', float: 'FLOAT' } as Partial<Record<string, string>>)[type.kind];
}

/** The cast keeps a comparison of text with a decimal from going by way of FLOAT, and a column's FORMAT out of it. */
export function markerFor({ type, storedAs }: StoredColumn): string {
  // A cast to XML takes only 64 KB, and makes a string of the text without parsing it.
  if (type.kind === 'xml') return 'CREATEXML(?)';
  return ['decimal', 'number', 'date', 'time', 'timestamp'].includes(type.kind) ? `CAST(? AS ${storedAs})` : '?';
}

/** The most bytes that each column's values may have and still travel inside the request. */
export function inlineLimits(columns: readonly StoredColumn[]): number[] {
  const share = Math.floor(REQUEST_BYTES / Math.max(1, columns.filter(({ type }) => isLob(type)).length));
  return columns.map(({ type }) =>
    Math.min(isBinary(type) ? MAX_STRING_BYTES : LONGEST_INLINE_TEXT, isLob(type) ? share : Infinity),
  );
}

export function insertInto({ name }: Table, columns: readonly StoredColumn[]): Statement {
  const names = columns.map((column) => quoteName(column.name)).join(', ');
  const values = joined(
    columns.map((_, field) => [field]),
    ', ',
  );
  return [`INSERT INTO ${quoteTable(name)} (${names}) VALUES (`, ...values, ')'];
}

/** Decodes whole characters of UTF-8, refusing those that Teradata would store as U+FFFD. */
export function textOf(bytes: Buffer): string {
  const text = bytes.toString();
  const found = text.length === bytes.length ? null : NONCHARACTER.exec(text);
  if (!found) return text;
  const name = `U+${found[0].codePointAt(0)?.toString(16).toUpperCase()}`;
  const message = `The text holds the noncharacter ${name}, which Teradata would replace.`;
  const remedy = 'Remove the character, or load the value into a binary column.';
  throw new UnfitValue({ code: 'VALUE_WOULD_CHANGE', message, remedy });
}

/** Teradata counts a character outside the BMP as two, and drops spaces that do not fit without a word. */
export function requireRoom({ type, storedAs }: StoredColumn, length: number): void {
  if (!isSized(type) || length <= type.size) return;
  const message = `The value has ${grouped(length)} UTF-16 units; ${storedAs} holds ${grouped(type.size)}.`;
  const remedy = 'Shorten the value or widen the column. lobport never cuts a value.';
  throw new UnfitValue({ code: 'VALUE_TOO_LONG', message, remedy });
}

/** A field of an exact batch, whole. */
export function cellOf(batch: Batch, row: number, field: number, column: StoredColumn): Cell {
  const value = batch.field(row, field);
  if (value === null) return null;
  const bytes = 'chunks' in value ? value.bytes() : value;
  if (isBinary(column.type)) return new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length);
  const text = textOf(bytes);
  requireRoom(column, text.length);
  if (text === '' && column.type.kind === 'json') throw new UnfitValue(wouldChange(text, 'JSON', 'it would become {}'));
  return fromText(text, column.type);
}

function fromText(text: string, { kind }: ColumnType): Cell {
  if (kind === 'integer') return BigInt(text);
  if (kind === 'float') return Number(text);
  // Teradata's own number for a date, which unlike text is read the same under any FORMAT, by FastLoad too.
  return kind === 'date' ? BigInt(text.replaceAll('-', '')) - BigInt(INTEGER_DATE_BASE) : text;
}
