// SQLite keeps a column's type as free text, and derives from it only an affinity. lobport reads that text for what
// its author meant, and writes types that both say what a column holds and have an affinity that keeps every value.
import { isBinary, type Column, type ColumnType } from '../../schema/types';
import { SAFE_DIGITS } from '../../schema/values/numbers';
import { quoteName, quoteTable, quoteText, tableElements } from '../sql-text';
import type { Dialect } from '../contract';
import { targetFor } from './affinity';
import { REAL_OR_NAN } from './declared-types';

function typeName(type: ColumnType): string {
  if (isBinary(type)) return 'BLOB';
  switch (type.kind) {
    case 'integer':
      return 'INTEGER';
    case 'float':
      return REAL_OR_NAN;
    case 'decimal':
      return `DECIMAL${type.precision > SAFE_DIGITS ? '_TEXT' : ''}(${type.precision},${type.scale})`;
    case 'number':
      return 'DECIMAL_TEXT';
    case 'boolean':
    case 'date':
      return type.kind.toUpperCase();
    case 'time':
    case 'timestamp':
      return `${type.kind.toUpperCase()}${type.zoned ? 'TZ' : ''}(${type.precision})`;
    case 'char':
    case 'varchar':
      return `VARCHAR(${type.size})`;
    case 'json':
    case 'xml':
      return `${type.kind.toUpperCase()}_TEXT`;
    case 'any':
      return '';
    default:
      return 'TEXT';
  }
}

function columnType({ type, native }: Column): string {
  if (native?.dialect !== 'sqlite') return typeName(type);
  // A schema file may come from anyone, so anything but a plain name and sizes goes in quotes.
  const isPlain = /^((?!(not|null|unique|check|default|collate|references|as)\b)[a-z]\w*( ?\(\d+(, ?\d+)?\))?)?$/i.test(
    native.type,
  );
  return isPlain ? native.type : quoteName(native.type);
}

export const sqliteDialect: Dialect = {
  name: 'sqlite',
  fold: (name) => name,
  literal: quoteText,
  marker: () => '?',
  anyRow: (table) => `SELECT 1 FROM ${quoteTable(table)} LIMIT 1`,
  sha256: (text) => `lobport_sha256(${text})`,
  createTable: (table, schema) =>
    `CREATE TABLE ${quoteTable(table)} ${tableElements(schema, schema.columns.map(columnType))}`,
  parameter: (column) => targetFor({ name: column.name, declared: typeName(column.type), notNull: false }, column),
};
