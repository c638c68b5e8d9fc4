import type { Batch } from '../../engine/batch';
import type { Refusal, StepContext } from '../../engine/contracts';
import { finding, grouped } from '../../errors';
import { LobFileError } from '../../lobs/lob';
import { namesOf } from '../../schema/names';
import { DatabaseError, type Change, type Sink, type StoredColumn, type Table } from '../contract';
import { isolateBadRows, type Failure } from '../isolate';
import { MISSING_ROW, rowsDropped } from '../problems';
import { quoteName, quoteTable } from '../sql-text';
import type { Connection } from './connection';
import { CopyEncoder } from './copy-encoder';
import { copyIn } from './copy-in';
import { MAX_VALUE_BYTES } from './dialect';
import { serverErrorOf } from './errors';
import { rowsAreIndependent } from './independence';
import { advanceSequences } from './sequences';
import { stagedRoute, type Route } from './staging';

/** The server's default compression takes most of the time of a load of large text. Anyone's own choice is left alone. */
const PREFER_LZ4 = `SELECT set_config(name, 'lz4', false) FROM pg_settings
  WHERE name = 'default_toast_compression' AND source = 'default' AND 'lz4' = ANY (enumvals)`;

export async function openSink(connection: Connection, change: Change, context: StepContext): Promise<Sink> {
  const route = change.kind === 'insert' ? direct(change.table, change.columns) : await stagedRoute(connection, change);
  await connection.query(PREFER_LZ4);
  const isCertain = change.kind === 'insert' && (await rowsAreIndependent(connection, change.table));
  const encoder = new CopyEncoder(change.columns);
  const copy = route.sql(`(${route.names.map(quoteName).join(', ')}) FROM STDIN (FORMAT ${encoder.format})`);
  // A text row is one allocation on the server, in which bytes take two digits each.
  const mostRowBytes = encoder.format === 'binary' ? MAX_VALUE_BYTES : MAX_VALUE_BYTES / 2;

  /** The last try failed. Undoing it waits for the next one, to share its round trip. */
  let hasFailed = false;

  const attempt = async (rows: Batch): Promise<Refusal[] | Failure> => {
    const oversized = findOversizedRow(rows, mostRowBytes);
    if (oversized) return oversized;
    try {
      const sql = `${hasFailed ? 'ROLLBACK TO' : 'SAVEPOINT'} batch; ${copy}; RELEASE batch`;
      const { copied, values } = await copyIn(connection, sql, encoder.frames(rows));
      hasFailed = false;
      if (copied < rows.rowCount) context.notify(finding('warning', rowsDropped(route.relation)));
      return values.map((row) => ({ row: Number(row), problem: MISSING_ROW }));
    } catch (error) {
      const failure = blame(error, route);
      if (!failure) throw error;
      hasFailed = true;
      return { ...failure, isCertain };
    }
  };
  return {
    async write(batch, tolerated) {
      const refusals = await isolateBadRows(batch, tolerated, attempt);
      if (hasFailed) await connection.query('ROLLBACK TO batch; RELEASE batch');
      hasFailed = false;
      return refusals;
    },
    async finish() {
      const table = change.kind === 'insert' ? change.table : change.inserts;
      if (table) await advanceSequences(connection, table, namesOf(change.columns), context);
    },
  };
}

function direct({ name }: Table, columns: readonly StoredColumn[]): Route {
  return { relation: name.name, names: namesOf(columns), sql: (tail) => `COPY ${quoteTable(name)} ${tail}` };
}

function findOversizedRow(rows: Batch, mostBytes: number): Failure | undefined {
  if (rows.lobs.length === 0 || rows.valueBytes() <= mostBytes) return undefined;
  for (let row = 0; row < rows.rowCount; row++) {
    const bytes = rows.valueBytes(row, row + 1);
    if (bytes <= mostBytes) continue;
    const message = `The row has ${grouped(bytes)} bytes, and PostgreSQL takes at most ${grouped(mostBytes)} in one row of this table.`;
    return { row, problem: { code: 'ROW_TOO_LONG', message, remedy: 'Split the values over several rows.' } };
  }
  return undefined;
}

/** Undefined for a failure that no row is to blame for. */
function blame(error: unknown, { relation, names }: Route): Failure | undefined {
  if (error instanceof LobFileError) return { problem: error };
  if (!(error instanceof DatabaseError) || error.condition !== 'bad-row') return undefined;
  const { where = '', column } = serverErrorOf(error) ?? {};
  // The context quotes data too, which may hold the same words.
  const [, place = '', another] = where.split(`COPY ${relation}, line `);
  const [, line, rest = ''] = /^(\d+)(?:, column (.*))?/.exec(another === undefined ? place : '') ?? [];
  const field = names.findIndex((name) => name === column || rest === name || rest.startsWith(`${name}: `));
  return { problem: error, row: line ? Number(line) - 1 : undefined, column: field < 0 ? undefined : field };
}
