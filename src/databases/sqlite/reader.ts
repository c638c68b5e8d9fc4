import { existsSync } from 'node:fs';
import type Sqlite from 'better-sqlite3';
import type { Reading } from '../../engine/contracts';
import { notFound } from '../../errors';
import { namesOf, suggestName } from '../../schema/names';
import type { Column, Schema } from '../../schema/types';
import type { ReadOptions, Selection, TableSelection } from '../contract';
import { plainScanOf } from '../plain-scan';
import { noSuchTable, requireColumn, requireWidth } from '../problems';
import { bareStatement, hasOrderBy, quoteName, quoteTable } from '../sql-text';
import { listTables, tableFacts } from './catalog';
import { sqliteDialect } from './dialect';
import { RowReader } from './cells';
import { SqliteFile } from './file';
import { inferTypes } from './inference';

interface Source {
  readonly query: string;
  /** Each with its declaration as its native type, where it has one. */
  readonly columns: readonly Omit<Column, 'type'>[];
  readonly primaryKey?: readonly string[];
  readonly ordered: boolean;
  /** The query only names columns of a table. */
  readonly isWholeTable?: boolean;
  readonly estimatedRows?: number;
}

/** Readings that are open, and whose rows have not been asked for yet. */
const unstarted = new Set<{ readonly path: string; snapshot(): void }>();

/**
 * Has those readings of a file copy their rows, before it is written to. A step opens its sources before its targets,
 * so one that reads and writes the same file neither locks its writer out nor reads its own rows.
 */
export function snapshotReadings(path: string): void {
  for (const reading of unstarted) if (reading.path === path && unstarted.delete(reading)) reading.snapshot();
}

export function read(path: string, selection: Selection, options: ReadOptions): Reading {
  if (!existsSync(path)) throw notFound(`database file ${path}`);
  const file = SqliteFile.open(path);
  try {
    const source = file.run((db) =>
      'table' in selection ? tableSource(db, selection, options) : querySource(db, selection.query, options),
    );
    requireWidth(options.declared, namesOf(source.columns));
    let withRows = `WITH lobport_rows (${source.columns.map((_, column) => `c${column}`).join(', ')}) AS (${source.query})`;
    const schema = options.declared ?? file.run((db) => inferSchema(db, withRows, source));
    const reader = new RowReader(schema, options.label, file.isUtf8);
    let failure: { error: unknown } | undefined;
    const pending = {
      path,
      snapshot(): void {
        try {
          withRows = file.run((db) => snapshotOf(db, withRows, schema));
        } catch (error) {
          // It is the source's failure, and not that of the writer who asked.
          failure = { error };
        }
      },
    };
    unstarted.add(pending);
    return {
      schema,
      splits: [
        async function* () {
          unstarted.delete(pending);
          if (failure) throw failure.error;
          file.run((db) => reader.open(db, withRows, source.isWholeTable ?? false));
          for (let batch; (batch = file.run(() => reader.nextBatch()));) yield batch;
        },
      ],
      repeatable: source.ordered ? 'in-order' : 'in-any-order',
      estimateRows: () => source.estimatedRows,
      async close() {
        unstarted.delete(pending);
        reader.close();
        file.close();
      },
    };
  } catch (error) {
    file.close();
    throw error;
  }
}

function querySource(db: Sqlite.Database, written: string, options: ReadOptions): Source {
  const query = bareStatement(written);
  const columns = db
    .prepare(query)
    .columns()
    .map(({ name, type }) => ({
      name,
      notNull: false,
      native: type === null ? undefined : ({ dialect: 'sqlite', type } as const),
    }));
  const scan = options.bulk ? plainScanOf(query, sqliteDialect) : undefined;
  if (scan && tableFacts(db, scan.table)) return { ...tableSource(db, scan, options), columns, primaryKey: undefined };
  return { query, columns, ordered: hasOrderBy(query) };
}

function tableSource(
  db: Sqlite.Database,
  selection: TableSelection & { items?: string },
  { label }: ReadOptions,
): Source {
  const table = tableFacts(db, selection.table);
  if (!table) {
    const known = listTables(db).map(({ name }) => name.name);
    const remedy = known.length > 0 ? suggestName(selection.table.name, known) : undefined;
    throw noSuchTable(quoteTable(selection.table), `sqlite:${db.name}`, remedy);
  }
  const all = namesOf(table.columns);
  const columns = (selection.columns ?? all).map((wanted) => {
    const { name, notNull, declared } = table.columns[requireColumn(all, wanted, label)];
    return { name, notNull, native: { dialect: 'sqlite', type: declared } as const };
  });
  // Without an index, the rows come in the order of their keys.
  const from = `FROM ${quoteTable(table.name)}${table.isView ? '' : ' NOT INDEXED'}`;
  const where = selection.where ? ` WHERE ${bareStatement(selection.where)}` : '';
  // SQLite lets a key hold NULL, and then it identifies nothing.
  const nullable = columns.filter(({ name, notNull }) => !notNull && table.primaryKey.includes(name));
  const isKey =
    table.primaryKey.every((name) => namesOf(columns).includes(name)) &&
    !nullable.some(({ name }) =>
      db.prepare(`SELECT 1 FROM ${quoteTable(table.name)} WHERE ${quoteName(name)} IS NULL`).get(),
    );
  return {
    query: `SELECT ${selection.items ?? namesOf(columns).map(quoteName).join(', ')} ${from}${where}`,
    columns,
    primaryKey: isKey ? table.primaryKey : [],
    ordered: !table.isView,
    isWholeTable: !table.isView && !where && selection.items === undefined,
    estimatedRows:
      table.isView || where
        ? undefined
        : Number(
            db
              .prepare(`SELECT count(*) FROM ${quoteTable(table.name)}`)
              .pluck()
              .get(),
          ),
  };
}

function inferSchema(db: Sqlite.Database, withRows: string, { columns, primaryKey }: Source): Schema<unknown> {
  const types = inferTypes(
    db,
    withRows,
    columns.map(({ native }) => native?.type ?? ''),
  );
  return { columns: columns.map((column, index) => ({ ...column, type: types[index] })), primaryKey, inferred: true };
}

/** Copies the rows to a temporary table, and returns what takes the place of `withRows`. */
function snapshotOf(db: Sqlite.Database, withRows: string, { columns }: Schema<unknown>): string {
  const table = 'temp.lobport_snapshot';
  // The plus drops a column's affinity, which could change a value in the copy.
  const values = columns.map((_, column) => `+c${column} AS c${column}`);
  db.exec(`CREATE TABLE ${table} AS ${withRows} SELECT ${values.join(', ')} FROM lobport_rows`);
  return `WITH lobport_rows AS (SELECT * FROM ${table})`;
}
