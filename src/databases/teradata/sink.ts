// Rows as parameters of batched SQL. There are no savepoints, but in ANSI mode a request that fails is undone alone and
// whole. So each try is exactly one request, small enough that the driver does not split it.
import { NULL_LENGTH, type Batch } from '../../engine/batch';
import type { Refusal, StepContext } from '../../engine/contracts';
import { LobportError, finding } from '../../errors';
import { Lob, LobFileError } from '../../lobs/lob';
import { namesOf } from '../../schema/names';
import { isBinary, isSized } from '../../schema/types';
import { DatabaseError, conditionOf, joined } from '../contract';
import type { Change, Sink, Statement, StatementGroup, StoredColumn } from '../contract';
import { isolateBadRows, type Failure } from '../isolate';
import { MISSING_ROW } from '../problems';
import { is, quoteName, quoteTable, tokenize } from '../sql-text';
import { REQUEST_BYTES, UnfitValue, cellOf, inlineLimits, insertInto, markerFor, typed, wireType } from './binds';
import type { Connection } from './connection';
import type { Cell, Result } from './driver';
import { brokenAssumption, wrongLength } from './errors';
import { CREATE_STAGING, lengthOf, withLocators, type Locator } from './staging';

const COMPLEX_UPSERT = '5565';
const REQUEST_ROWS = 16_383;
/** A row's long values are bound whole up to this in all. They are copied several times on their way. */
const WHOLE_BYTES = 4 * 1024 * 1024;
/** What a field takes in a request besides its value, at most. */
const FIELD_OVERHEAD = 12;

/** Rows that are ready to be sent, by field. */
interface Bound {
  readonly rows: readonly (readonly Cell[])[];
  readonly types: readonly (string | undefined)[];
  readonly locators: ReadonlyMap<number, Locator>;
}

/** A group as statements that are all run. Undefined for alternatives that Teradata has no one statement for. */
function fused({ statements, alternatives }: StatementGroup): readonly Statement[] | undefined {
  if (!alternatives || statements.length === 1) return statements;
  const [first, second] = statements.map((statement) => tokenize(String(statement[0]))[0]);
  const isUpsert = statements.length === 2 && is(first, 'UPDATE', 'UPD') && is(second, 'INSERT', 'INS');
  return isUpsert ? [joined(statements, ' ELSE ')] : undefined;
}

export class SqlSink implements Sink {
  private readonly columns: readonly StoredColumn[];
  private readonly groups: readonly StatementGroup[];
  private readonly limits: readonly number[];
  /** The fields that find an inserted row again. Empty if none do. */
  private readonly key: readonly number[];
  private canFuse = true;
  private hasWritten = false;

  private constructor(
    private readonly connection: Connection,
    private readonly change: Change,
    private readonly context: StepContext,
  ) {
    this.columns = change.columns;
    this.limits = inlineLimits(change.columns);
    const key =
      change.kind === 'insert' ? change.table.primaryKey.map((name) => namesOf(change.columns).indexOf(name)) : [];
    this.key = key.includes(-1) ? [] : key;
    this.groups =
      change.kind === 'insert'
        ? [{ statements: [insertInto(change.table, change.columns)], alternatives: false }]
        : change.groups;
  }

  static async open(connection: Connection, change: Change, context: StepContext): Promise<SqlSink> {
    // Now or never, since DDL would end the load's transaction.
    const limits = inlineLimits(change.columns);
    const mayBeLong = change.columns.some(({ type }, field) =>
      isSized(type) ? type.size * (isBinary(type) ? 1 : 4) > limits[field] : type.kind === 'opaque',
    );
    if (mayBeLong) await connection.rows(CREATE_STAGING);
    return new SqlSink(connection, change, context);
  }

  async write(batch: Batch, tolerated: number): Promise<Refusal[]> {
    const refusals: Refusal[] = [];
    for (let from = 0; from < batch.rowCount && refusals.length <= tolerated;) {
      const to = this.endOfRequest(batch, from);
      const found = await isolateBadRows(batch.slice(from, to), tolerated - refusals.length, (rows) =>
        this.attempt(rows),
      );
      for (const refusal of found) refusals.push({ ...refusal, row: from + refusal.row });
      from = to;
    }
    return refusals;
  }

  private isLong(batch: Batch, row: number, field: number): boolean {
    const length = batch.lengths[row * batch.width + field];
    return (length < NULL_LENGTH ? (batch.field(row, field) as Lob).length : length) > this.limits[field];
  }

  private groupsFor(batch: Batch, row: number): StatementGroup[] {
    return this.groups.filter(({ when }) => when === undefined || batch.field(row, when) !== null);
  }

  /** A request has rows that run the same statements. One with a deferred value, which costs round trips anyway, is alone. */
  private endOfRequest(batch: Batch, from: number): number {
    const markers = this.groups
      .flatMap(({ statements }) => statements.flat())
      .filter((part) => typeof part === 'number');
    const repeats = Math.max(1, ...this.columns.map((_, field) => markers.filter((each) => each === field).length));
    const choices = this.groups.flatMap(({ when }) => when ?? []);
    const isNull = (row: number, field: number): boolean => batch.lengths[row * batch.width + field] === NULL_LENGTH;
    let bytes = 0;
    let row = from;
    for (; row < batch.rowCount && row - from < REQUEST_ROWS; row++) {
      bytes += repeats * (batch.valueBytes(row, row + 1) + batch.width * FIELD_OVERHEAD);
      if (bytes > REQUEST_BYTES || choices.some((field) => isNull(row, field) !== isNull(from, field))) break;
      if (this.columns.some((_, field) => this.isLong(batch, row, field))) break;
    }
    return Math.max(row, from + 1);
  }

  private async attempt(batch: Batch): Promise<Refusal[] | Failure> {
    const at: { row?: number; column?: number } = {};
    const staged = this.fieldsToStage(batch);
    const send = (locators: readonly Locator[]): Promise<Refusal[]> => {
      const byField = new Map(staged.map((field, slot) => [field, locators[slot]]));
      const rows = Array.from({ length: batch.rowCount }, (_, row) =>
        this.columns.map((column, field) => {
          at.row = row;
          at.column = field;
          return byField.get(field)?.cell ?? cellOf(batch, row, field, column);
        }),
      );
      at.row = at.column = undefined;
      const types = this.columns.map(
        (column, field) =>
          byField.get(field)?.type ?? wireType(column, this.isLong(batch, 0, field), this.limits[field]),
      );
      return this.apply(this.groupsFor(batch, 0), { rows, types, locators: byField });
    };
    try {
      if (staged.length === 0) return await send([]);
      const values = staged.map((field) => {
        const value = batch.field(0, field) as Lob | Buffer;
        const onStart = (): void => void (at.column = field);
        return { lob: value instanceof Lob ? value : Lob.fromBytes(value), column: this.columns[field], onStart };
      });
      return await withLocators(this.connection, values, send);
    } catch (error) {
      if (error instanceof UnfitValue || error instanceof LobFileError) return { problem: error, ...at };
      if (conditionOf(error) === 'bad-row') return { problem: error as DatabaseError };
      throw error;
    }
  }

  /** The values that would take a row past what is bound whole, and long ones that no read-back would measure. */
  private fieldsToStage(batch: Batch): number[] {
    let whole = 0;
    return [...this.columns.entries()].flatMap(([field, { type }]) => {
      if (!this.isLong(batch, 0, field)) return [];
      const { length } = batch.field(0, field) as Lob | Buffer;
      const isReadBack = this.key.length > 0 && (type.kind === 'blob' || type.kind === 'clob');
      if (!isReadBack || whole + length > WHOLE_BYTES) return field;
      whole += length;
      return [];
    });
  }

  /** Returns the rows that touched nothing. */
  private async apply(groups: readonly StatementGroup[], bound: Bound): Promise<Refusal[]> {
    const { rows } = bound;
    if (groups.length === 0) return rows.map((_, row) => ({ row, problem: MISSING_ROW }));
    const parts = groups.map(fused);
    const hasAlternatives = groups.some(({ statements, alternatives }) => alternatives && statements.length > 1);
    if (parts.includes(undefined) || (hasAlternatives && !this.canFuse)) return this.applyOneByOne(groups, bound);
    const statements = parts.flat() as Statement[];
    let results: Result[];
    try {
      results = await this.run(joined(statements, '; '), bound);
    } catch (error) {
      // UPDATE ... ELSE INSERT has rules of its own, above all that the key must hold the primary index.
      if (!hasAlternatives || !(error instanceof DatabaseError) || error.retry || error.condition) throw error;
      // Some failures, such as an abort by a workload rule, undo the transaction. Going on would lose its earlier rows.
      if (this.hasWritten && error.vendorCode !== COMPLEX_UPSERT) throw error;
      this.canFuse = false;
      return this.applyOneByOne(groups, bound);
    }
    this.hasWritten = true;
    if (this.change.kind === 'insert') {
      await this.checkLengths(this.change, bound);
      return [];
    }
    if (results.length !== rows.length * statements.length) {
      throw brokenAssumption(
        'The driver does not give a count for each row of a batch, so missing rows cannot be told.',
      );
    }
    return rows.flatMap((_, row) => {
      const own = results.slice(row * statements.length, (row + 1) * statements.length);
      return own.some(({ count }) => count > 0) ? [] : [{ row, problem: MISSING_ROW }];
    });
  }

  private async applyOneByOne(groups: readonly StatementGroup[], bound: Bound): Promise<Refusal[]> {
    const message = 'Teradata cannot run these alternatives as one UPDATE ... ELSE INSERT, so each row is a request.';
    const remedy = "For speed, upsert by a key that holds the table's primary index.";
    this.context.notify(finding('advice', { code: 'ROW_BY_ROW', message, remedy }));
    const refusals: Refusal[] = [];
    for (const [row, cells] of bound.rows.entries()) {
      let isTouched = false;
      try {
        for (const { statements, alternatives } of groups) {
          for (const statement of statements) {
            const [{ count }] = await this.run(statement, { ...bound, rows: [cells] });
            this.hasWritten = true;
            isTouched ||= count > 0;
            if (count > 0 && alternatives) break;
          }
        }
        if (!isTouched) refusals.push({ row, problem: MISSING_ROW });
      } catch (error) {
        if (conditionOf(error) !== 'bad-row') throw error;
        // What the row's earlier statements did can only be undone with the whole transaction.
        if (isTouched) throw new LobportError(error as DatabaseError, { cause: error });
        refusals.push({ row, problem: error as DatabaseError });
      }
    }
    return refusals;
  }

  /** Reads back the length of every BLOB and CLOB that was just inserted, in one request, where a key finds the rows. */
  private async checkLengths({ table }: Change & { kind: 'insert' }, bound: Bound): Promise<void> {
    const lobs = [...this.columns.entries()].filter(([, { type }]) => type.kind === 'blob' || type.kind === 'clob');
    const rows = bound.rows.filter((cells) => lobs.some(([field]) => cells[field] !== null));
    if (this.key.length === 0 || rows.length === 0) return;
    const lengths = lobs.map(([, { name, type }]) => lengthOf(quoteName(name), isBinary(type)));
    const equalities = this.key.map((field) => [`${quoteName(this.columns[field].name)} = `, field]);
    const select = [
      `SELECT ${lengths.join(', ')} FROM ${quoteTable(table.name)} WHERE `,
      ...joined(equalities, ' AND '),
    ];
    const results = await this.run(select, { ...bound, rows });
    if (results.length !== rows.length) throw brokenAssumption('The driver gives no result for each row of a batch.');
    rows.forEach((cells, row) =>
      lobs.forEach(([field, { name }], at) => {
        const sent = bound.locators.get(field)?.length ?? (cells[field] as string | Uint8Array | null)?.length ?? 0;
        const stored = Number(results[row].rows[0]?.[at] ?? 0);
        if (stored !== sent) throw wrongLength(`The value stored in "${name}"`, stored, sent);
      }),
    );
  }

  private run(statement: Statement, { rows, types }: Bound): Promise<Result[]> {
    const fields = statement.filter((part) => typeof part === 'number');
    const sql = statement.map((part) => (typeof part === 'number' ? markerFor(this.columns[part]) : part)).join('');
    const values = rows.map((cells) => fields.map((field) => cells[field]));
    return this.connection.call(
      'run',
      typed(
        fields.map((field) => types[field]),
        sql,
      ),
      values,
    );
  }
}
