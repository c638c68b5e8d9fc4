import type { Batch } from '../../engine/batch';
import type { Reading, StepContext } from '../../engine/contracts';
import { LobportError } from '../../errors';
import { namesOf, suggestName } from '../../schema/names';
import { rowBytes } from '../../schema/row-size';
import { MAX_ROW_BYTES, isLob, type Schema } from '../../schema/types';
import { DatabaseError, type ReadOptions, type Selection, type StoredColumn, type TableSelection } from '../contract';
import { plainScanOf, type PlainScan } from '../plain-scan';
import { noSuchTable, requireColumn, requireWidth } from '../problems';
import { bareStatement, hasOrderBy, quoteName, quoteTable, quoteText, tableLabel } from '../sql-text';
import type { Address } from './address';
import { describeQuery, describeTable, listTables, type PostgresTable } from './catalog';
import { Connection } from './connection';
import { copyOut } from './copy-out';
import { postgresDialect } from './dialect';

/** A scan that joins another midway, or runs in parallel, gives its rows in a different order each time. */
const BEGIN_READING = `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
  SET LOCAL synchronize_seqscans = off; SET LOCAL jit = off`;
const SCAN_ALONE = 'SET LOCAL max_parallel_workers_per_gather = 0';
/** A second connection is not worth its start for less. */
const SMALLEST_SPLIT_BYTES = 4 * 1024 * 1024;
/** The types whose binary form is what lobport carries. */
const SENT_AS_THEY_ARE = ['text', 'varchar', 'bpchar', 'json', 'bytea'];
const ROW_PAST_ONE_GIGABYTE = '54000';

interface Source {
  readonly columns: readonly StoredColumn[];
  readonly primaryKey?: readonly string[];
  /** One for each split. */
  readonly queries: readonly string[];
  readonly plan?: string;
  readonly ordered: boolean;
  readonly estimatedRows?: number;
}

export async function read(
  address: Address,
  selection: Selection,
  options: ReadOptions,
  context: StepContext,
): Promise<Reading> {
  const first = await Connection.open(address, context.signal);
  const connections = [first];
  const close = async (): Promise<void> =>
    void (await Promise.all(connections.map((connection) => connection.close())));
  try {
    const scan = 'query' in selection && options.bulk ? plainScanOf(selection.query, postgresDialect) : undefined;
    const begin = 'table' in selection || scan ? `${BEGIN_READING}; ${SCAN_ALONE}` : BEGIN_READING;
    await first.query(begin);
    const source =
      'table' in selection
        ? await tableSource(first, selection, options)
        : await querySource(first, selection.query, options, scan);
    requireWidth(options.declared, namesOf(source.columns));
    if (source.queries.length > 1) {
      const [[snapshot]] = (await first.query('SELECT pg_export_snapshot()')).rows as string[][];
      while (connections.length < source.queries.length) {
        connections.push(await Connection.open(address, context.signal));
        await connections
          .at(-1)
          ?.query(`${begin}; SET TRANSACTION SNAPSHOT ${quoteText(snapshot)}`)
          .catch(async (error: unknown) => {
            // A snapshot goes with the connection that made it, and that loss is the failure to try again after.
            await first.query('SELECT 1');
            throw error;
          });
      }
    }
    const columns = source.columns.map(({ name, type, notNull, native }) => ({ name, type, notNull, native }));
    const schema = { columns, primaryKey: source.primaryKey, inferred: true };
    return {
      schema: options.declared ?? schema,
      splits: source.queries.map(
        (query, split) => () => readSplit(connections[split], query, source, schema, options, context),
      ),
      plan: source.plan,
      repeatable: source.ordered ? 'in-order' : 'in-any-order',
      estimateRows: () => source.estimatedRows,
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}

async function querySource(
  connection: Connection,
  written: string,
  options: ReadOptions,
  scan?: PlainScan,
): Promise<Source> {
  const query = bareStatement(written);
  const columns = await describeQuery(connection, query);
  if (scan) return { ...(await tableSource(connection, scan, options)), columns, primaryKey: undefined };
  return { columns, queries: [query], ordered: hasOrderBy(query) };
}

async function tableSource(
  connection: Connection,
  selection: TableSelection & { items?: string },
  options: ReadOptions,
): Promise<Source> {
  const table = await describeTable(connection, selection.table);
  if (!table) {
    const known = (await listTables(connection)).map(({ name }) => tableLabel(name));
    const remedy = known.length > 0 ? suggestName(selection.table.name, known) : undefined;
    throw noSuchTable(quoteTable(selection.table), connection.address.label, remedy);
  }
  const all = namesOf(table.columns);
  const columns = (selection.columns ?? all).map((name) =>
    table.columns[requireColumn(all, name, options.label)].target(),
  );
  const select = (...conditions: (string | undefined)[]): string => {
    const where = conditions
      .filter(Boolean)
      .map((condition) => `(${bareStatement(condition as string)})`)
      .join(' AND ');
    const items = selection.items ?? namesOf(columns).map(quoteName).join(', ');
    return `SELECT ${items} FROM ${quoteTable(table.name)}${where && ` WHERE ${where}`}`;
  };

  const cuts = options.plan
    ? (JSON.parse(options.plan) as number[])
    : await choosePageCuts(connection, table, options.splits);
  const page = (number: number | undefined, comparison: string): string | undefined =>
    number === undefined ? undefined : `ctid ${comparison} '(${Number(number)},0)'`;
  // Key order outlasts an UPDATE that mends a row, where the order on disk may not.
  const key = table.primaryKey.map((name) => `${quoteTable(table.name)}.${quoteName(name)}`);
  const byKey = key.length > 0 ? ` ORDER BY ${key.join(', ')}` : '';
  return {
    columns,
    primaryKey: table.primaryKey.every((name) => namesOf(columns).includes(name)) ? table.primaryKey : [],
    queries:
      cuts.length === 0
        ? [select(selection.where) + byKey]
        : [undefined, ...cuts].map((from, split) => select(selection.where, page(from, '>='), page(cuts[split], '<'))),
    plan: JSON.stringify(cuts),
    ordered: ['r', 'p', 'm'].includes(table.kind),
    estimatedRows: table.estimatedRows > 0 && !selection.where ? table.estimatedRows : undefined,
  };
}

/** The pages at which a table is cut into splits. */
async function choosePageCuts(connection: Connection, table: PostgresTable, most: number): Promise<number[]> {
  if (most === 1 || !['r', 'm'].includes(table.kind)) return [];
  const sql = `SELECT pg_relation_size($1) / current_setting('block_size')::integer, pg_table_size($1)`;
  const [pages, bytes] = (await connection.query(sql, [quoteTable(table.name)])).rows[0].map(Number);
  const splits = Math.max(1, Math.min(most, pages, Math.floor(bytes / SMALLEST_SPLIT_BYTES)));
  return Array.from({ length: splits - 1 }, (_, cut) => Math.round(((cut + 1) * pages) / splits));
}

/** The server prints every value but bytes, in the form that lobport carries, so no type needs a decoder. */
function exactForm({ storedAs }: StoredColumn, column: string, format: 'binary' | 'text'): string {
  if (SENT_AS_THEY_ARE.includes(storedAs)) return column;
  if (format === 'text' && storedAs !== 'bool' && storedAs !== 'timestamptz') return column;
  // Its cast adds a netmask that its own output leaves out.
  if (storedAs === 'inet') return `nullif(concat(${column}), '')`;
  if (storedAs !== 'timestamptz') return `${column}::text`;
  const inUtc = `(${column} AT TIME ZONE 'UTC')::text`;
  return `CASE WHEN ${column} >= '0001-01-01 00:00+00' AND isfinite(${column}) THEN ${inUtc} || '+00:00'
    ELSE replace(${inUtc}, ' BC', '+00:00 BC') END`;
}

/** Casting each value to text for binary COPY takes the server nearly twice as long as text COPY, which needs small rows. */
function formatFor(columns: readonly StoredColumn[]): 'binary' | 'text' {
  const areBounded = columns.every(({ type }) => !isLob(type) && type.kind !== 'opaque');
  return areBounded && rowBytes({ columns }) <= MAX_ROW_BYTES ? 'text' : 'binary';
}

async function* readSplit(
  connection: Connection,
  query: string,
  { columns, ordered }: Source,
  schema: Schema<unknown>,
  { label, spoolRoot }: ReadOptions,
  context: StepContext,
): AsyncGenerator<Batch> {
  const aliases = columns.map((_, index) => `c${index}`);
  const format = formatFor(columns);
  const values = columns.map((column, index) => exactForm(column, aliases[index], format));
  const options = {
    format,
    schema,
    source: label,
    // A zoned time is printed with a short offset, which the engine spells out.
    exact: columns.every(({ storedAs }) => storedAs !== 'timetz'),
    spool: () => context.temp.spool(spoolRoot),
  };
  let rowsBefore = 0;
  await connection.query('SAVEPOINT reading');
  try {
    const whole = `SELECT ${values.join(', ')} FROM (${query}) AS query (${aliases.join(', ')})`;
    for await (const batch of copyOut(connection, whole, { ...options, rowsBefore })) {
      rowsBefore += batch.rowCount;
      yield batch;
    }
    return;
  } catch (error) {
    if (!(error instanceof DatabaseError) || error.vendorCode !== ROW_PAST_ONE_GIGABYTE) throw error;
    if (!ordered && rowsBefore > 0) {
      const message = `Row ${rowsBefore + 1} is past the 1 GB that PostgreSQL sends at once, so the query must be run again from there.`;
      throw new LobportError(
        { code: 'ROW_TOO_LONG', message, remedy: 'Give the query an ORDER BY on a key.' },
        { cause: error },
      );
    }
  }
  // The rest is read with each field as a tuple of its own, under the same snapshot.
  await connection.query('ROLLBACK TO reading');
  const asBytes = values.map((value, index) =>
    columns[index].storedAs === 'bytea' ? value : `convert_to(format('%s', ${value}), 'UTF8')`,
  );
  const cases = asBytes.map(
    (value, index) => `WHEN ${index} THEN CASE WHEN num_nonnulls(${aliases[index]}) = 1 THEN ${value} END`,
  );
  const inPieces = `SELECT CASE field ${cases.join(' ')} END FROM (
    SELECT *, generate_series(0, ${columns.length - 1}) AS field
    FROM (SELECT * FROM (${query}) AS query OFFSET ${rowsBefore}) AS rest (${aliases.join(', ')})) AS fields`;
  yield* copyOut(connection, inPieces, { ...options, rowsBefore });
}
