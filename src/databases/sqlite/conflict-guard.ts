// A table's own ON CONFLICT clause drops the new row, deletes another or ends the transaction. `INSERT OR ABORT` would
// overrule it, but would also overrule the OR IGNORE and OR REPLACE of every statement in the table's triggers. So a
// temporary trigger, which only this connection has, refuses the row before the clause is reached.
import type Sqlite from 'better-sqlite3';
import { quoteName, quoteTable, quoteText } from '../sql-text';
import type { TableFacts } from './catalog';

/** A column of a UNIQUE or PRIMARY KEY constraint, with its collation. */
interface KeyPart {
  readonly name: string;
  readonly coll: string;
}

const EVENTS = ['INSERT', 'UPDATE'] as const;

/** Returns a function that runs some work while a conflict in any of these tables is an error. */
export function conflictGuard(db: Sqlite.Database, tables: readonly TableFacts[]): <T>(work: () => T) => T {
  const triggers = tables
    .filter(({ settlesConflicts }) => settlesConflicts)
    .flatMap((table) =>
      EVENTS.map((event) => `BEFORE ${event} ON ${qualified(table)} BEGIN ${refusals(db, table, event)} SELECT 1; END`),
    );
  if (triggers.length === 0) return (work) => work();
  // Other steps share the connection, and their SQL is to run as it is written.
  return (work) => {
    try {
      triggers.forEach((trigger, number) => db.exec(`CREATE TEMP TRIGGER lobport_guard_${number} ${trigger}`));
      return work();
    } finally {
      triggers.forEach((_, number) => db.exec(`DROP TRIGGER IF EXISTS temp.lobport_guard_${number}`));
    }
  };
}

function qualified({ name }: TableFacts): string {
  return quoteTable({ schema: 'main', ...name });
}

/** Statements that fail with SQLite's own words where a row breaks a constraint. */
function refusals(db: Sqlite.Database, table: TableFacts, event: (typeof EVENTS)[number]): string {
  const refusal = (constraint: string, columns: readonly { name: string }[], condition: string): string => {
    const message = `${constraint} constraint failed: ${columns.map(({ name }) => `${table.name.name}.${name}`).join(', ')}`;
    return `SELECT RAISE(ABORT, ${quoteText(message)}) WHERE ${condition};`;
  };
  const nulls = table.columns
    .filter(({ notNull, counts }) => notNull && !counts)
    .map((column) => refusal('NOT NULL', [column], `NEW.${quoteName(column.name)} IS NULL`));
  const duplicates = uniqueKeys(db, table).map((key) => {
    const equalsNew = (row: string): string =>
      key
        .map(({ name, coll }) => `${row}.${quoteName(name)} = NEW.${quoteName(name)} COLLATE ${quoteName(coll)}`)
        .join(' AND ');
    const isTaken = `EXISTS (SELECT 1 FROM ${qualified(table)} AS other WHERE ${equalsNew('other')})`;
    return refusal('UNIQUE', key, event === 'INSERT' ? isTaken : `(${equalsNew('OLD')}) IS NOT 1 AND ${isTaken}`);
  });
  return [...nulls, ...duplicates].join(' ');
}

/** An index made by CREATE INDEX can have no conflict clause, so it needs no guard. */
export function uniqueKeys(db: Sqlite.Database, { name: { schema = 'main', name }, columns }: TableFacts): KeyPart[][] {
  const indexes = db.prepare<[string, string], string>("SELECT name FROM pragma_index_list(?, ?) WHERE origin <> 'c'");
  const parts = db.prepare<[string, string], KeyPart>('SELECT name, coll FROM pragma_index_xinfo(?, ?) WHERE key');
  const rowid = columns.filter(({ counts, isImplicit }) => counts && !isImplicit);
  return [
    ...rowid.map((column) => [{ name: column.name, coll: 'BINARY' }]),
    ...indexes
      .pluck()
      .all(name, schema)
      .map((index) => parts.all(index, schema)),
  ];
}
