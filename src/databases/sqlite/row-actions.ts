// The statements that are run for each row of a load.
import type Sqlite from 'better-sqlite3';
import type { Problem } from '../../errors';
import { joined, type KeyedAction, type Statement, type StatementGroup } from '../contract';
import { MISSING_ROW, refusedRow } from '../problems';
import { quoteTable } from '../sql-text';
import type { Meaning } from './affinity';
import type { Bound } from './binders';
import type { TableFacts } from './catalog';

/** Values bound to one INSERT of several rows. A call into the driver costs about as much as binding five. */
const VALUES_PER_INSERT = 200;

const KEYS_COLLIDE: Problem = {
  ...refusedRow("An earlier row has this key in another spelling, and the table's collation makes the two one.", true),
  remedy: 'Spell the two alike, so that the later row wins, or take the COLLATE clause off the column.',
};

/** Writes the values of one row or of `rowsAtOnce`. Returns how many rows that touched, or why the row is refused. */
export type Apply = (values: Bound[]) => number | Problem;

export interface RowAction {
  readonly apply: Apply;
  readonly rowsAtOnce: number;
}

/** A column's name and the marker of its value, both as SQL. */
export interface Slot {
  readonly name: string;
  readonly marker: string;
  /** Present for a column of a key that the table may have spelled otherwise. */
  readonly meaning?: Meaning;
}

export function inserting(db: Sqlite.Database, table: TableFacts, slots: readonly Slot[]): RowAction {
  // A trigger may drop a row, or look at the rows before it.
  const rowsAtOnce = table.hasTriggers ? 1 : Math.ceil(VALUES_PER_INSERT / slots.length);
  const into = `INSERT INTO ${quoteTable(table.name)} (${slots.map(({ name }) => name).join(', ')})`;
  const row = `(${slots.map(({ marker }) => marker).join(', ')})`;
  const [one, many] = [1, rowsAtOnce].map((rows) => db.prepare(`${into} VALUES ${Array(rows).fill(row).join(', ')}`));
  const run = runner(db, [table]);
  return { apply: (values) => run(values.length === slots.length ? one : many, values), rowsAtOnce };
}

export function running(
  db: Sqlite.Database,
  tables: readonly TableFacts[],
  slots: readonly Slot[],
  groups: readonly StatementGroup[],
): RowAction {
  const run = runner(db, tables);
  const prepared = groups.map((group) => ({
    ...group,
    statements: group.statements.map((parts) => prepare(db, parts, slots)),
  }));
  const apply: Apply = (bound) => {
    let touched = 0;
    for (const { statements, alternatives, when } of prepared) {
      if (when !== undefined && bound[when] === null) continue;
      for (const { statement, pick } of statements) {
        const changes = run(statement, pick(bound));
        touched += changes;
        if (alternatives && changes > 0) break;
      }
    }
    return touched > 0 ? touched : MISSING_ROW;
  };
  return { apply, rowsAtOnce: 1 };
}

/**
 * Looks for the row before it changes it, for a table where the count of rows touched does not tell enough: a trigger
 * may pass over an UPDATE, and under a collation the key that is found may be spelled otherwise. An upsert then takes
 * the new spelling, unless this load wrote the old one, since the source would then have two rows for the table's one.
 */
export function findingFirst(
  db: Sqlite.Database,
  table: TableFacts,
  slots: readonly Slot[],
  { action, key }: Pick<KeyedAction, 'action' | 'key'>,
  statements: readonly Statement[],
): RowAction {
  const name = quoteTable(table.name);
  const equalities = (fields: readonly number[], separator: string, collation = ''): Statement =>
    joined(
      fields.map((field) => [`${slots[field].name} = `, field, collation]),
      separator,
    );
  const where = [' WHERE ', ...equalities(key, ' AND ')];
  const spelling = key.map((field) => `quote(${slots[field].name})`).join(" || ',' || ");
  const isExact = equalities(key, ' AND ', ' COLLATE BINARY');
  const finder = prepare(
    db,
    [`SELECT ${spelling} AS spelling, `, ...isExact, ` AS isExact FROM ${name}`, ...where],
    slots,
  );
  const find = (bound: Bound[]): FoundKey[] => finder.statement.all(finder.pick(bound)) as FoundKey[];

  const run = runner(db, [table]);
  const [change, insert, respell] = [
    statements[0],
    statements[1] ?? statements[0],
    [`UPDATE ${name} SET `, ...equalities([...slots.keys()], ', '), ...where],
  ].map((parts) => {
    let prepared: Prepared | undefined;
    // A view may have a trigger for only some of these, and the others cannot be prepared.
    return (bound: Bound[]): number => run((prepared ??= prepare(db, parts, slots)).statement, prepared.pick(bound));
  });
  if (action !== 'upsert')
    return { apply: (bound) => (find(bound).length > 0 ? change(bound) : MISSING_ROW), rowsAtOnce: 1 };

  const written = table.collations.length > 0 || table.isView ? new WrittenKeys(db) : undefined;
  const apply: Apply = (bound) => {
    const found = find(bound);
    const others = found.filter((row) => !row.isExact);
    if (others.some((row) => written?.has(row.spelling))) return KEYS_COLLIDE;
    const touched = (found.length === 0 ? insert : others.length > 0 ? respell : change)(bound);
    if (written) for (const row of find(bound)) written.add(row.spelling);
    return touched;
  };
  return { apply, rowsAtOnce: 1 };
}

interface FoundKey {
  /** The key as the table has it. */
  readonly spelling: string;
  readonly isExact: bigint;
}

/** A set of text in a temporary table, which lasts as long as the connection. */
class WrittenKeys {
  private static made = 0;
  private readonly finding: Sqlite.Statement;
  private readonly adding: Sqlite.Statement;

  constructor(db: Sqlite.Database) {
    const table = `temp.lobport_keys_${++WrittenKeys.made}`;
    db.exec(`CREATE TABLE ${table} (spelling TEXT PRIMARY KEY) WITHOUT ROWID`);
    this.finding = db.prepare(`SELECT 1 FROM ${table} WHERE spelling = ?`);
    this.adding = db.prepare(`INSERT OR IGNORE INTO ${table} VALUES (?)`);
  }

  has(spelling: string): boolean {
    return this.finding.get(spelling) !== undefined;
  }

  add(spelling: string): void {
    this.adding.run(spelling);
  }
}

interface Prepared {
  readonly statement: Sqlite.Statement;
  /** The statement's parameters, out of the values of a row. */
  readonly pick: (bound: Bound[]) => Bound[];
}

function prepare(db: Sqlite.Database, parts: Statement, slots: readonly Slot[]): Prepared {
  const fields = parts.filter((part) => typeof part === 'number');
  return {
    statement: db.prepare(parts.map((part) => (typeof part === 'number' ? slots[part].marker : part)).join('')),
    pick: (bound) => fields.map((field) => bound[field]),
  };
}

/** Runs a statement, and counts the rows that it touched. SQLite counts none for a view, so there its triggers' count. */
function runner(
  db: Sqlite.Database,
  tables: readonly TableFacts[],
): (statement: Sqlite.Statement, values: Bound[]) => number {
  if (!tables.some(({ isView }) => isView)) return (statement, values) => statement.run(...values).changes;
  const total = db.prepare<[], bigint>('SELECT total_changes()').pluck();
  return (statement, values) => {
    const before = Number(total.get());
    statement.run(...values);
    return Number(total.get()) - before;
  };
}
