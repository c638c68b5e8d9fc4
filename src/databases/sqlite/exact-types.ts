// What SQL that was written for Teradata calls to treat a value as its column's declared type demands.
// `declared` is one such type, or those of all the sides of a comparison with commas between them.
import { parseFraction } from '../../schema/values/fractions';
import { INTEGER_DATE_BASE } from '../../schema/values/integer-date';
import { parseMoment, printMoment } from '../../schema/values/times';
import { shown } from '../../schema/values/verdict';
import { meaningOf } from './declared-types';
import { instant, refuse, type Value } from './exact-arithmetic';

const CHECKED_KINDS = ['integer', 'float', 'decimal', 'number', 'date', 'time', 'timestamp'];
/** Teradata's decimals have no more digits than this on either side of the point. */
const MOST_DIGITS = 38;
const KEY_UNIT = 10n ** BigInt(MOST_DIGITS);
/** With this added, every decimal is positive and has the same count of digits. */
const KEY_OFFSET = 2n * KEY_UNIT * KEY_UNIT;

function keptAsText(declared: string): boolean {
  return /(^|,)(DATE|TIME|DECIMAL_TEXT)/i.test(declared);
}

/** The value as text, with an integer read as Teradata's integer for a date. */
export function dateText(value: Value): string {
  if (typeof value !== 'bigint') return String(value);
  return String(value + BigInt(INTEGER_DATE_BASE))
    .padStart(8, '0')
    .replace(/(\d\d)(\d\d)$/, '-$1-$2');
}

/** Text that is equal, and sorts, as the values of the type do. */
function key(value: Value, declared: string): string {
  const isNo = (what: string): never => refuse(`${shown(String(value))} is compared with ${what}, and is none`);
  if (/(^|,)DATE(,|$)/i.test(declared)) {
    return printMoment({ date: parseMoment(dateText(value))?.date ?? isNo('a date') });
  }
  if (/TIMESTAMP|DATETIME/i.test(declared)) return instant(value, '');
  if (/TIME/i.test(declared)) return instant(`2000-01-01 ${String(value)}`);
  const [numerator, denominator] = parseFraction(String(value).trim()) ?? isNo('a number');
  const scaled = (numerator * KEY_UNIT) / denominator;
  return scaled * scaled < KEY_UNIT ** 4n ? String(scaled + KEY_OFFSET) : isNo(`a number of ${MOST_DIGITS} digits`);
}

function alike(left: string, right: string): bigint {
  const spellings = [left, right].map((declared) => declared.toUpperCase().replace(/^(DECIMAL_TEXT)\(\d+/, '$1('));
  const [kept, ...others] = spellings.filter(keptAsText);
  // SQLite reads the text of a decimal as a number where the other side is one.
  const hasNumber = spellings.some((declared) => /INT|^DECIMAL(?!_TEXT)|REAL|FLOAT|NUMERIC/.test(declared));
  if (!kept || (hasNumber && kept.startsWith('DECIMAL'))) return 1n;
  // A fraction may be stored with or without zeros at its end.
  if ((others[0] === kept || !left || !right) && /^DATE$|[(,]0\)$/.test(kept)) return 1n;
  return refuse(
    `SQLite would match a ${left} with a ${right} by their text. Write a BETWEEN b AND b for a = b, and EXISTS with that for IN`,
  );
}

/** Gives what is no limit as a LIMIT. */
function sortable(declared: string): bigint {
  if (!/DECIMAL_TEXT|TZ/i.test(declared)) return -1n;
  return refuse('SQLite may sort this key as text. Select from the query as a derived table, and ORDER BY a name');
}

function unscaled(value: Value, declared: string): Value {
  if (!/DEC/i.test(declared)) return value;
  return refuse('SQLite forgets the scale of a computed decimal. CAST it to a DECIMAL before it becomes text');
}

/** Refuses to copy a table's columns by position where the values of one would have to be converted. */
function copies(source: string, target: string): bigint {
  const [given, wanted] = [source, target].map((types) => types.split(/,(?![^(]*\))/));
  const at = wanted.findIndex(
    (type, column) => isChecked(type) && type !== given[column] && /CHAR|TIME|DATE/i.test(given[column]),
  );
  return at < 0
    ? 1n
    : refuse(`SQLite would store a ${given[at]} in a ${wanted[at]} as it is. List the columns of the INSERT`);
}

/** A declared type that would hold a computed value. */
function typeOf(value: Value): string {
  if (typeof value !== 'string') return 'DECIMAL';
  const moment = parseMoment(value);
  return !moment?.time ? 'DATE' : moment.date ? 'TIMESTAMP' : 'TIME';
}

function isChecked(declared: string): boolean {
  return CHECKED_KINDS.includes(meaningOf(declared)?.kind ?? '');
}

export const TYPE_FUNCTIONS = {
  kept_as_text: (declared: string): bigint => BigInt(keptAsText(declared)),
  key,
  without_key: (value: Value, declared: string): Value =>
    keptAsText(declared) ? String(value).replace(/^[^|]*\|/, '') : value,
  is_checked: (declared: string): bigint => BigInt(isChecked(declared)),
  type_of: typeOf,
  alike,
  copies,
  sortable,
  unscaled,
};
