import { isBinary } from '../../schema/types';
import { joined, type StoredColumn, type Table } from '../contract';
import { quoteName, quoteTable } from '../sql-text';
import type { Connection } from './connection';
import { brokenAssumption, wrongLength } from './errors';
import { RowStatements, type BoundRows } from './requests';
import { lengthOf, type Locator } from './staging';

/** Rows in which some fields stand for values in the staging table. */
export interface StagedRows extends BoundRows {
  readonly locators: ReadonlyMap<number, Locator>;
}

/** Reads back the length of every BLOB and CLOB that was just inserted, in one request. The `key` fields find the rows. */
export async function checkStoredLengths(
  connection: Connection,
  { table, columns }: { readonly table: Table; readonly columns: readonly StoredColumn[] },
  key: readonly number[],
  bound: StagedRows,
): Promise<void> {
  const lobs = [...columns.entries()].filter(([, { type }]) => type.kind === 'blob' || type.kind === 'clob');
  const rows = bound.rows.filter((cells) => lobs.some(([field]) => cells[field] !== null));
  if (rows.length === 0) return;
  const lengths = lobs.map(([, { name, type }]) => lengthOf(quoteName(name), isBinary(type)));
  const equalities = key.map((field) => [`${quoteName(columns[field].name)} = `, field]);
  const select = [`SELECT ${lengths.join(', ')} FROM ${quoteTable(table.name)} WHERE `, ...joined(equalities, ' AND ')];
  const results = await new RowStatements([select], columns).iterate(connection, { ...bound, rows });
  if (results.length !== rows.length) throw brokenAssumption('The driver gives no result for each row of a batch.');
  rows.forEach((cells, row) =>
    lobs.forEach(([field, { name }], at) => {
      const sent = bound.locators.get(field)?.length ?? (cells[field] as string | Uint8Array | null)?.length ?? 0;
      const stored = Number(results[row].rows[0]?.[at] ?? 0);
      if (stored !== sent) throw wrongLength(`The value stored in "${name}"`, stored, sent);
    }),
  );
}
