import type Sqlite from 'better-sqlite3';
import type { Column } from '../../schema/types';
import type { ListedTable, Table, TableColumn, TableName } from '../contract';
import { quoteName } from '../sql-text';
import { targetFor, type DeclaredColumn } from './affinity';

/** A table as plain data. */
export interface TableFacts extends Omit<Table, 'columns'> {
  readonly columns: readonly (Omit<TableColumn, 'target'> & DeclaredColumn)[];
  readonly isView: boolean;
  readonly hasTriggers: boolean;
}

export type SqliteTable = Table & Omit<TableFacts, 'columns'>;

export function tableOf(facts: TableFacts): SqliteTable {
  const columns = facts.columns.map((column) => ({
    ...column,
    target: (incoming?: Column) => targetFor(column, incoming),
  }));
  return { ...facts, columns };
}

/** `hidden` is 1 for a virtual table's hidden column, and 2 or 3 for a generated one. */
interface ColumnRow {
  name: string;
  type: string;
  notnull: bigint;
  dflt_value: string | null;
  pk: bigint;
  hidden: bigint;
}

export function tableFacts(db: Sqlite.Database, { schema = 'main', name: wanted }: TableName): TableFacts | undefined {
  const found = db
    .prepare(
      'SELECT name, type, wr, strict FROM pragma_table_list WHERE schema = ? COLLATE NOCASE AND name = ? COLLATE NOCASE',
    )
    .get(schema, wanted) as { name: string; type: string; wr: bigint; strict: bigint } | undefined;
  if (!found) return undefined;
  const { name } = found;
  const catalog = `${quoteName(schema)}.sqlite_schema`;
  const rows = db.prepare('SELECT * FROM pragma_table_xinfo(?, ?) WHERE hidden <> 1').all(name, schema) as ColumnRow[];
  const keys = rows.filter(({ pk }) => pk > 0).sort((a, b) => Number(a.pk - b.pk));
  const hasTriggers =
    db.prepare(`SELECT 1 FROM ${catalog} WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE`).get(name) !==
    undefined;
  const references = db
    .prepare(
      `SELECT DISTINCT child.name, key.on_delete NOT IN ('NO ACTION', 'RESTRICT') AS cascades
       FROM ${catalog} AS child, pragma_foreign_key_list(child.name, ?) AS key
       WHERE child.type = 'table' AND key."table" = ? COLLATE NOCASE`,
    )
    .all(schema, name) as { name: string; cascades: bigint }[];

  const indexed = db
    .prepare(
      'SELECT part.name FROM pragma_index_list(?, ?) AS list, pragma_index_info(list.name, ?) AS part WHERE part.seqno = 0',
    )
    .pluck()
    .all(name, schema, schema) as string[];

  const columns = rows.map((row) => {
    // SQLite puts the next row id in place of a NULL here, even where the column says NOT NULL.
    const isRowId = keys.length === 1 && keys[0] === row && row.type.toUpperCase() === 'INTEGER' && !found.wr;
    const declared = found.strict && row.type.toUpperCase() === 'ANY' ? '' : row.type;
    return {
      name: row.name,
      generated: row.hidden > 1,
      required: row.notnull > 0 && row.dflt_value === null && !isRowId,
      counts: isRowId,
      declared,
      notNull: row.notnull > 0 || isRowId,
    };
  });
  return {
    name: schema === 'main' ? { name } : { schema, name },
    columns,
    primaryKey: keys.map((key) => key.name),
    indexedBy: [...keys.slice(0, 1).map((key) => key.name), ...indexed],
    orderMatters: hasTriggers || references.some((child) => child.name === name),
    cascadesTo: references.filter((child) => child.cascades && child.name !== name).map((child) => child.name),
    isView: found.type === 'view',
    hasTriggers,
  };
}

/** A virtual table's own storage, which SQLite calls shadow tables, is left out. */
export function listTables(db: Sqlite.Database): ListedTable[] {
  const tables =
    "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type IN ('table', 'virtual') AND name NOT GLOB 'sqlite_*'";
  const parents = db.prepare(`${tables} AND lower(name) IN (SELECT lower("table") FROM pragma_foreign_key_list(?))`);
  return (db.prepare(`${tables} ORDER BY name`).all() as TableName[]).map((name) => ({
    name,
    parents: parents.all(name.name) as TableName[],
  }));
}
