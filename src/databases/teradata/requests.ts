// The two ways to run statements for many rows in one request.
//
// An iterated request is one statement with many rows of parameters. It is the faster, but Teradata allows only a single
// statement in it. A packed request repeats the statements for each row, and so holds few rows.
//
// A request that fails is undone whole, with one exception. Under the database setting "statement independence", a
// request of nothing but INSERTs keeps those that succeeded, and the driver has no documented way to say which they are.
import { isSized } from '../../schema/types';
import { joined, type Statement, type StoredColumn } from '../contract';
import { is, tokenize } from '../sql-text';
import { REQUEST_BYTES, inlineLimits, markerFor, typed } from './binds';
import type { Connection } from './connection';
import type { Cells, Result } from './driver';

export const MOST_ITERATED_ROWS = 16_383;
/** Teradata plans each statement of a packed request, and takes about 2,500 parameters. */
const PACKED = { statements: 64, parameters: 2000, characters: 64_000 };
/** What a field takes in a request besides its value, at most. */
export const FIELD_OVERHEAD = 12;
/** With this at its end, a request is not one of only INSERTs, so it is undone whole under either setting. */
const ALL_OR_NONE = 'SELECT 1';

/** Rows that are ready to be sent, and the type of each field's parameter. */
export interface BoundRows {
  readonly rows: readonly Cells[];
  readonly types: readonly (string | undefined)[];
}

/** The statements that are run for each row, whose fields are `columns`. */
export class RowStatements {
  /** A failure may leave some of the rows stored, unless the request is packed. */
  readonly mayOnlyInsert: boolean;
  readonly canBeIterated: boolean;
  readonly mostPackedRows: number;
  /** For one row, with `?` markers. */
  readonly sql: string;
  private readonly fields: readonly number[];

  constructor(
    readonly statements: readonly Statement[],
    columns: readonly StoredColumn[],
  ) {
    const parts = joined(statements, '; ');
    this.fields = parts.filter((part) => typeof part === 'number');
    this.sql = parts.map((part) => (typeof part === 'number' ? markerFor(columns[part]) : part)).join('');
    // A macro or a LOCKING modifier may hide an INSERT.
    this.mayOnlyInsert = !statements.some(([start]) =>
      is(tokenize(String(start))[0], 'UPDATE', 'UPD', 'DELETE', 'DEL', 'MERGE', 'SELECT'),
    );
    this.canBeIterated = statements.length === 1 && this.fields.length > 0;

    // The parameters of a packed request make one record, which must have room for their declared sizes.
    const limits = inlineLimits(columns);
    const declaredBytes = this.fields.reduce((sum, field) => {
      const { type } = columns[field];
      return sum + FIELD_OVERHEAD + (isSized(type) ? Math.min(type.size, limits[field]) : 0);
    }, 0);
    const fitting = Math.min(
      PACKED.statements / statements.length,
      PACKED.parameters / this.fields.length,
      PACKED.characters / this.sql.length,
      REQUEST_BYTES / declaredBytes,
    );
    this.mostPackedRows = Math.max(1, Math.floor(fitting));
  }

  /** Returns a result for each row. */
  iterate(connection: Connection, { rows, types }: BoundRows): Promise<Result[]> {
    const values = rows.map((cells) => this.byMarker(cells));
    return connection.call('run', typed(this.byMarker(types), this.sql), values);
  }

  /** Returns a result for each statement of each row. */
  async pack(connection: Connection, { rows, types }: BoundRows): Promise<Result[]> {
    const needsGuard = this.mayOnlyInsert && rows.length * this.statements.length > 1;
    const sql = [...rows.map(() => this.sql), ...(needsGuard ? [ALL_OR_NONE] : [])].join('; ');
    const allTypes = rows.flatMap(() => this.byMarker(types));
    const results = await connection.call('run', typed(allTypes, sql), [rows.flatMap((cells) => this.byMarker(cells))]);
    return needsGuard ? results.slice(0, -1) : results;
  }

  private byMarker<T>(byField: readonly T[]): T[] {
    return this.fields.map((field) => byField[field]);
  }
}
