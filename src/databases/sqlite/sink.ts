import type Sqlite from 'better-sqlite3';
import { NULL_LENGTH } from '../../engine/batch';
import type { Refusal } from '../../engine/contracts';
import { finding, type Finding, type Problem } from '../../errors';
import { readText } from '../../lobs/byte-buffer';
import { namesOf } from '../../schema/names';
import { conditionOf, type DatabaseError, type StatementGroup, type StoredColumn } from '../contract';
import { MISSING_ROW, rowsDropped } from '../problems';
import { quoteName, quoteTable } from '../sql-text';
import type { Binding } from './affinity';
import { BINDINGS, type Binder, type Bound } from './binders';
import type { TableFacts } from './catalog';
import { rolledBack, type SqliteFile } from './file';

/** Values bound to one INSERT of several rows. A call into the driver costs about as much as binding five. */
const VALUES_PER_INSERT = 200;

/** What is done with each row: the part of a `Change` that can go to another thread. */
export type SinkPlan = { readonly columns: readonly Pick<StoredColumn, 'name' | 'storedAs'>[] } & (
  | { readonly kind: 'insert'; readonly table: Pick<TableFacts, 'name' | 'hasTriggers' | 'isView'> }
  | { readonly kind: 'statements'; readonly groups: readonly StatementGroup[] }
);

/** Like a batch, but every value is a range of `memory`, or NULL. */
export interface Rows {
  readonly memory: ArrayBufferLike;
  readonly starts: Float64Array;
  readonly lengths: Int32Array;
  readonly rowCount: number;
}

/** As `Sink.write`. */
export type RowWriter = (rows: Rows, tolerated: number) => Written;

export interface Written {
  readonly refusals: readonly Refusal[];
  readonly findings: readonly Finding[];
}

/** Writes the values of one row or of `rowsAtOnce`, all or none, and returns how many rows that touched. */
type Apply = (values: Bound[]) => number;

export function rowWriter(file: SqliteFile, plan: SinkPlan, isOpen: () => boolean): RowWriter {
  const { isUtf8 } = file;
  const bindings = plan.columns.map(({ storedAs }) => storedAs as Binding);
  const markers = bindings.map((binding) => BINDINGS[binding].marker);
  const binders = bindings.map((binding) => (binding === 'text' && !isUtf8 ? readText : BINDINGS[binding].bind));
  const { apply, rowsAtOnce } =
    plan.kind === 'insert' ? inserting(file.db, plan, markers) : running(file.db, plan, markers);

  return (rows, tolerated) => {
    if (!isOpen()) throw rolledBack();
    const bytes = Buffer.from(rows.memory);
    const refusals: Refusal[] = [];
    const findings: Finding[] = [];

    /** Undefined if the rows were written. */
    const attempt = (from: number, to: number): Problem | undefined => {
      try {
        const touched = file.run(() => apply(valuesOf(bytes, rows, from, to, binders)));
        if (plan.kind === 'statements') return touched > 0 ? undefined : MISSING_ROW;
        if (touched < to - from) findings[0] = finding('warning', rowsDropped(plan.table.name.name));
        return undefined;
      } catch (error) {
        if (conditionOf(error) !== 'bad-row' || !isOpen()) throw error;
        const { code, message, remedy } = error as DatabaseError;
        return { code, message, remedy };
      }
    };

    for (let from = 0; from < rows.rowCount && refusals.length <= tolerated; from += rowsAtOnce) {
      const to = Math.min(from + rowsAtOnce, rows.rowCount);
      if (rowsAtOnce > 1 && to - from === rowsAtOnce && !attempt(from, to)) continue;
      for (let row = from; row < to; row++) {
        const problem = attempt(row, row + 1);
        if (problem) refusals.push({ row, problem, column: blamedColumn(problem, plan) });
      }
    }
    return { refusals, findings };
  };
}

/** The fields of rows `[from, to)`, in order, as the driver takes them. */
function valuesOf(bytes: Buffer, { starts, lengths }: Rows, from: number, to: number, binders: Binder[]): Bound[] {
  const values: Bound[] = [];
  for (let field = from * binders.length, column = 0; field < to * binders.length; field++) {
    const length = lengths[field];
    values.push(length === NULL_LENGTH ? null : binders[column](bytes, starts[field], starts[field] + length));
    if (++column === binders.length) column = 0;
  }
  return values;
}

function inserting(
  db: Sqlite.Database,
  { table, columns }: SinkPlan & { kind: 'insert' },
  markers: readonly string[],
): { apply: Apply; rowsAtOnce: number } {
  // A trigger can stop a statement halfway and keep what it has done.
  const { hasTriggers, isView } = table;
  const rowsAtOnce = hasTriggers ? 1 : Math.ceil(VALUES_PER_INSERT / columns.length);
  // OR ABORT overrules a table's own ON CONFLICT clause, which would drop or replace rows without a word.
  const into = `INSERT OR ABORT INTO ${quoteTable(table.name)} (${namesOf(columns).map(quoteName).join(', ')})`;
  const [one, many] = [1, rowsAtOnce].map((rows) =>
    db.prepare(
      `${into} VALUES ${Array(rows)
        .fill(`(${markers.join(', ')})`)
        .join(', ')}`,
    ),
  );
  const apply: Apply = (values) => {
    const { changes } = (values.length === columns.length ? one : many).run(...values);
    return isView ? values.length / columns.length : changes;
  };
  return { apply, rowsAtOnce };
}

function running(
  db: Sqlite.Database,
  { groups }: SinkPlan & { kind: 'statements' },
  markers: readonly string[],
): { apply: Apply; rowsAtOnce: number } {
  const prepared = groups.map((group) => ({
    ...group,
    statements: group.statements.map((parts) => ({
      fields: parts.filter((part) => typeof part === 'number'),
      statement: db.prepare(parts.map((part) => (typeof part === 'number' ? markers[part] : part)).join('')),
    })),
  }));
  const apply: Apply = (bound) => {
    let touched = 0;
    for (const { statements, alternatives, when } of prepared) {
      if (when !== undefined && bound[when] === null) continue;
      for (const { statement, fields } of statements) {
        const { changes } = statement.run(fields.map((field) => bound[field]));
        touched += changes;
        if (alternatives && changes > 0) break;
      }
    }
    return touched;
  };
  // Where one statement can fail after another has changed something, the row needs a savepoint of its own.
  const isAtomic = groups.length === 1 && (groups[0].alternatives || groups[0].statements.length === 1);
  return { apply: isAtomic ? apply : db.transaction(apply), rowsAtOnce: 1 };
}

function blamedColumn({ message }: Problem, { columns }: SinkPlan): number | undefined {
  const column = columns.findIndex(
    ({ name }) => message.includes('constraint failed: ') && message.endsWith(`.${name}.`),
  );
  return column < 0 ? undefined : column;
}
