// Counts a table's rows, for the checks that a load makes of its target.
import type { Dialect, Session, TableName } from './contract';
import { quoteRows, quoteTable } from './sql-text';

/** With `most`, the count may stop there, so that a huge table is not read to its end. */
export async function countRows(
  session: Session,
  dialect: Dialect,
  table: TableName,
  most = Infinity,
): Promise<number> {
  const stops = most !== Infinity && dialect.hasLimit;
  const rows = stops ? `(SELECT 1 FROM ${quoteRows(table)} LIMIT ${most}) AS counted` : quoteRows(table);
  return Number((await session.query(`SELECT COUNT(*) FROM ${rows}`))[0][0]);
}

/**
 * Waits until no other transaction that called this for the table is open. It holds off nobody else, so a load's other
 * instances go on writing. The lock ends with the transaction, and so works through a pooler. SQLite needs none, since
 * it has one writer at a time.
 */
export async function takeTurnAt(session: Session, dialect: Dialect, table: TableName): Promise<void> {
  const lock = dialect.lockName?.(`lobport fills ${quoteTable(table)}`);
  if (lock) await session.query(lock);
}
