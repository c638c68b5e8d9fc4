// SQLite compares keys as they are stored, so to it `2024-01-01T10:00:00` is not `2024-01-01 10:00:00`, and 1 is not '1'.
// A row that is to find another by such a key is given the spelling that the table has for the same value.
import type Sqlite from 'better-sqlite3';
import type { Problem } from '../../errors';
import { parseAny } from '../../schema/values/any-values';
import { normalBoolean, normalMoment } from '../../schema/values/equality';
import { normalDecimal } from '../../schema/values/numbers';
import { quoteTable } from '../sql-text';
import type { Meaning } from './affinity';
import type { Bound } from './binders';
import type { TableFacts } from './catalog';
import type { Apply, Slot } from './row-actions';

const AMBIGUOUS_KEY: Problem = {
  code: 'AMBIGUOUS_KEY',
  message: 'The table has this key in more than one spelling or storage class, so the row could be meant for either.',
  remedy: 'Delete one of those rows from the table, or give it another key.',
};

/** The one form that stands for every spelling of a value. Undefined for text that can be stored in no other way. */
const PLAIN_FORMS: Readonly<Record<Meaning, (text: string) => Bound | undefined>> = {
  date: (text) => normalMoment(text) ?? text,
  moment: (text) => (normalMoment(text) ?? text).replace(/^\d{4}-\d\d-\d\d$/, '$& 00:00:00'),
  number: normalDecimal,
  boolean(text) {
    const truth = normalBoolean(text) ?? text;
    return truth === 'true' ? 1n : truth === 'false' ? 0n : undefined;
  },
  content(text) {
    const value = parseAny(text);
    // SQLite takes 1.0 for 1, which would make one key of two texts.
    return typeof value === 'bigint' || (typeof value === 'number' && !Number.isInteger(value)) ? value : undefined;
  },
};

function plainForm(meaning: Meaning, value: Bound): Bound | undefined {
  return value === null || Buffer.isBuffer(value) ? undefined : PLAIN_FORMS[meaning](String(value));
}

/** The values of one column that are not in their plain form, in a temporary table that lasts as long as the connection. */
class OddSpellings {
  private static made = 0;
  private readonly name = `temp.lobport_spellings_${++OddSpellings.made}`;
  private readonly adding: Sqlite.Statement;
  /** SQL for every spelling that the column may have of a value. It takes the plain form twice. */
  readonly candidates = `SELECT ? UNION ALL SELECT +stored FROM ${this.name} WHERE plain = ?`;
  isEmpty: boolean;

  constructor(db: Sqlite.Database, table: TableFacts, column: string, meaning: Meaning) {
    const plainOf = `lobport_plain_${OddSpellings.made}`;
    db.function(plainOf, { safeIntegers: true }, (value) => plainForm(meaning, value as Bound) ?? null);
    db.exec(`CREATE TABLE ${this.name} (plain, stored, PRIMARY KEY (plain, stored)) WITHOUT ROWID`);
    const into = `INSERT OR IGNORE INTO ${this.name}`;
    const plain = `${plainOf}(${column})`;
    const odd = `SELECT ${plain}, ${column} FROM ${quoteTable(table.name)} WHERE ${column} <> ${plain} COLLATE BINARY`;
    this.isEmpty = db.prepare(`${into} ${odd}`).run().changes === 0;
    this.adding = db.prepare(`${into} VALUES (?, ?)`);
  }

  add(plain: Bound, stored: Bound): void {
    this.adding.run(plain, stored);
    this.isEmpty = false;
  }
}

/** Runs `apply` on each row with its key, which is in the slots `key`, spelled as the table has it. */
export function withStoredSpelling(
  db: Sqlite.Database,
  table: TableFacts,
  slots: readonly Slot[],
  key: readonly number[],
  apply: Apply,
): Apply {
  const fixed = key.filter((field) => !slots[field].meaning);
  const loose = key.flatMap((field) => {
    const { name, meaning } = slots[field];
    return meaning ? [{ field, name, meaning, odd: new OddSpellings(db, table, name, meaning) }] : [];
  });
  if (loose.length === 0) return apply;
  const conditions = [
    ...fixed.map((field) => `${slots[field].name} = ${slots[field].marker}`),
    ...loose.map(({ name, odd }) => `${name} IN (${odd.candidates})`),
  ];
  const names = loose.map(({ name }) => name).join(', ');
  const finding = db
    .prepare<Bound[], Bound[]>(
      `SELECT DISTINCT ${names} FROM ${quoteTable(table.name)} WHERE ${conditions.join(' AND ')} LIMIT 2`,
    )
    .raw();

  return (bound) => {
    const plains = loose.map(({ field, meaning }) => plainForm(meaning, bound[field]));
    const isPlain = (at: number): boolean => plains[at] === undefined || plains[at] === bound[loose[at].field];
    if (loose.every(({ odd }, at) => odd.isEmpty && isPlain(at))) return apply(bound);
    const sought = loose.flatMap(({ field }, at) => Array<Bound>(2).fill(plains[at] ?? bound[field]));
    const [found, another] = finding.all(...fixed.map((field) => bound[field]), ...sought);
    if (another) return AMBIGUOUS_KEY;
    loose.forEach(({ field, odd }, at) => {
      const plain = plains[at];
      if (plain === undefined) return;
      if (found) bound[field] = found[at];
      else if (!isPlain(at)) odd.add(plain, bound[field]);
    });
    return apply(bound);
  };
}
