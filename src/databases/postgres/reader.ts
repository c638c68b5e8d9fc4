import type { Batch } from '../../engine/batch';
import type { Reading, StepContext } from '../../engine/contracts';
import { LobportError } from '../../errors';
import type { Spool } from '../../lobs/temp-files';
import { namesOf } from '../../schema/names';
import { rowBytes } from '../../schema/row-size';
import { MAX_ROW_BYTES, isLob, type Schema } from '../../schema/types';
import { DatabaseError, type ReadOptions, type Selection, type StoredColumn } from '../contract';
import { plainScanOf } from '../plain-scan';
import { requireWidth, rowsHidden } from '../problems';
import { quoteText } from '../sql-text';
import type { Address } from './address';
import { Connection } from './connection';
import { copyOut } from './copy-out';
import { postgresDialect } from './dialect';
import { serverErrorOf } from './errors';
import { columnsWithPieces, joinPieces, withPieces } from './large-objects/reading';
import { querySource, tableSource, type Source } from './source';

const READING = 'ISOLATION LEVEL REPEATABLE READ READ ONLY';
/** A scan that joins another midway, or runs in parallel, gives its rows in a different order each time. */
const SCAN_FROM_START = 'SET LOCAL synchronize_seqscans = off; SET LOCAL jit = off';
const SCAN_ALONE = 'SET LOCAL max_parallel_workers_per_gather = 0';
/** The types whose binary form is what lobport carries. */
const SENT_AS_THEY_ARE = ['text', 'varchar', 'bpchar', 'json', 'bytea'];
const ROW_PAST_ONE_GIGABYTE = '54000';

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
    const settings = [
      SCAN_FROM_START,
      ...('table' in selection || scan ? [SCAN_ALONE] : []),
      // With this off, the server refuses a query from which a policy would hide rows.
      `SET LOCAL row_security = ${options.visibleRows ? 'on' : 'off'}`,
    ];
    await first.begin(READING, ...settings);
    const source =
      'table' in selection
        ? await tableSource(first, selection, options, context)
        : await querySource(first, selection.query, options, scan);
    requireWidth(options.declared, namesOf(source.columns));
    if (source.queries.length > 1) {
      const [[snapshot]] = (await first.query('SELECT pg_export_snapshot()')).rows as string[][];
      while (connections.length < source.queries.length) {
        connections.push(await Connection.open(address, context.signal));
        await connections
          .at(-1)
          ?.begin(READING, ...settings, `SET TRANSACTION SNAPSHOT ${quoteText(snapshot)}`)
          .catch(async (error: unknown) => {
            // A snapshot goes with the connection that made it, and that loss is the failure to try again after.
            await first.query('SELECT 1');
            throw error;
          });
      }
    }
    const schema = { ...schemaOf(source.columns), primaryKey: source.primaryKey, inferred: true };
    const spool = (): Spool => context.temp.spool(options.spoolRoot);
    return {
      schema: options.declared ?? schema,
      splits: source.queries.map(
        (query, split) => () =>
          readSplit({ connection: connections[split], query, label: options.label, spool }, source, schema),
      ),
      plan: source.plan,
      repeatable: source.ordered ? 'in-order' : 'in-any-order',
      estimateRows: () => source.estimatedRows,
      close,
    };
  } catch (error) {
    await close();
    throw explainPolicy(error, options.label);
  }
}

function schemaOf(columns: readonly StoredColumn[]): Schema<unknown> {
  return {
    columns: columns.map(({ name, type, notNull, native, lastIssued, hiddenSequence }) => ({
      name,
      type,
      notNull,
      native,
      lastIssued,
      hiddenSequence,
    })),
  };
}

/** A view or a query may reach a table with a policy, and only the server can tell. */
function explainPolicy(error: unknown, label: string): unknown {
  return serverErrorOf(error)?.routine === 'check_enable_rls' ? rowsHidden(label, 'read') : error;
}

interface Split {
  readonly connection: Connection;
  readonly query: string;
  readonly label: string;
  readonly spool: () => Spool;
}

async function* readSplit(split: Split, source: Source, schema: Schema<unknown>): AsyncGenerator<Batch> {
  const { columns } = source;
  try {
    // A zoned time inside a type of the user's own is compared as text, so it must read the same from every server.
    if (source.ignoresTimeZone && columns.some(({ storedAs }) => storedAs === 'other')) {
      await split.connection.query("SET LOCAL TimeZone = 'UTC'");
    }
    if (!columns.some(({ isReference }) => isReference)) {
      yield* readRows(split, source, schema);
      return;
    }
    const sent = columnsWithPieces(columns);
    const pieces = readRows(
      { ...split, query: withPieces(split.query, columns) },
      { ...source, columns: sent },
      schemaOf(sent),
    );
    yield* joinPieces(pieces, columns, schema, split.spool);
  } catch (error) {
    throw explainPolicy(error, split.label);
  }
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

async function* readRows(
  { connection, query, label, spool }: Split,
  { columns, ordered }: Source,
  schema: Schema<unknown>,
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
    spool,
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
