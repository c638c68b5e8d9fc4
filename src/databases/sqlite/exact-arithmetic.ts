// SQLite keeps a date as text, so its own arithmetic makes 2023 of '2024-05-06' - 1. It also adds decimals as floats.
// SQL that was written for Teradata calls these functions instead, which tell a date from a number by its value.
import type Sqlite from 'better-sqlite3';
import { calculate, parseFraction, printFraction, type Arithmetic, type Fraction } from '../../schema/values/fractions';
import { INTEGER_DATE_BASE } from '../../schema/values/integer-date';
import { epochDay, parseMoment, printMoment, type Moment } from '../../schema/values/times';
import { shown } from '../../schema/values/verdict';
import { asSqliteNumber } from './affinity';

export type Value = string | number | bigint | Buffer;
type Day = NonNullable<Moment['date']>;

/** What the SQL shows of a division's operands: both are integers, one is not, or it cannot be told. */
export type Quotient = 'integer' | 'fraction' | 'unknown';

const SECONDS_PER_DAY = 86_400;
/** No float has a digit further from the point. */
const MOST_PLACES = 400;

/** A constraint's failure costs its row, not the job. */
export function refuse(message: string): never {
  throw Object.assign(new Error(message.replace(/\.$/, '')), { code: 'SQLITE_CONSTRAINT_FUNCTION' });
}

/** Digits alone are a number, though they could spell a date. */
function momentIn(value: Value): Moment | undefined {
  return typeof value === 'string' && /\d[-/:]\d/.test(value) ? parseMoment(value) : undefined;
}

function dayIn(value: Value): Day | undefined {
  const moment = momentIn(value);
  return moment?.time ? undefined : moment?.date;
}

function dayNumber({ year, month, day }: Day): number {
  return epochDay(year, month, day);
}

function dayAt(number: number): Day {
  const date = new Date(number * SECONDS_PER_DAY * 1000);
  const year = date.getUTCFullYear();
  if (!(year >= 1 && year <= 9999)) refuse('The date would be outside the years 1 to 9999');
  return { year, month: date.getUTCMonth() + 1, day: date.getUTCDate() };
}

function numberIn(value: Value): Fraction {
  const day = dayIn(value);
  if (day) return [BigInt(day.year * 10_000 + day.month * 100 + day.day - INTEGER_DATE_BASE), 1n];
  return parseFraction(String(value).trim()) ?? refuse(`${shown(String(value))} is neither a number nor a date`);
}

function wholeNumberIn(value: Value): number {
  const [numerator, denominator] = numberIn(value);
  if (numerator % denominator !== 0n)
    refuse(`A date or a time cannot be moved by the fraction ${shown(String(value))}`);
  return Number(numerator / denominator);
}

/** A result with more digits than SQLite's numbers have is rounded only if an operand was a float already. */
function stored(result: Fraction, operands: readonly Value[]): number | bigint {
  const text = printFraction(result);
  if (text === undefined) return Number(result[0]) / Number(result[1]);
  const exact = asSqliteNumber(text);
  if (exact !== undefined) return exact;
  if (operands.some((operand) => typeof operand === 'number')) return Number(text);
  return refuse(`The result ${shown(text)} has more digits than a SQLite number holds`);
}

function exactly(left: Value, operator: Arithmetic, right: Value): Fraction {
  return calculate(operator, numberIn(left), numberIn(right)) ?? refuse('Division by zero');
}

function arithmetic(left: Value, operator: Exclude<Arithmetic, '/'>, right: Value): Value {
  const [first, second] = [dayIn(left), dayIn(right)];
  const later = (day: Day, days: number): string => printMoment({ date: dayAt(dayNumber(day) + days) });
  if (operator === '-' && first && second) return BigInt(dayNumber(first) - dayNumber(second));
  if (operator !== '*' && first && !second) return later(first, wholeNumberIn(right) * (operator === '-' ? -1 : 1));
  if (operator === '+' && second && !first) return later(second, wholeNumberIn(left));
  return stored(exactly(left, operator, right), [left, right]);
}

/** Teradata drops the remainder of two integers. SQLite stores the DECIMAL 7.00 as the integer 7, which hides its type. */
function divide(left: Value, right: Value, quotient: Quotient): Value {
  const result = exactly(left, '/', right);
  const looksWhole = [left, right].every((value) => typeof value !== 'number' && numberIn(value)[1] === 1n);
  if (quotient === 'fraction' || !looksWhole) return stored(result, [Number(left)]);
  if (quotient === 'integer' || dayIn(left) || result[1] === 1n) return result[0] / result[1];
  return refuse(
    `${shown(String(left))} / ${shown(String(right))} leaves a remainder, and SQLite cannot tell an INTEGER from a DECIMAL. ` +
      'CAST both sides to INTEGER to drop it, or one side to FLOAT to keep it',
  );
}

/** A day that the new month lacks becomes its last. */
function addMonths(value: Value, count: Value): string {
  const moment = momentIn(value);
  if (!moment?.date) return refuse(`${shown(String(value))} is no date, so months cannot be added to it`);
  const months = moment.date.year * 12 + moment.date.month - 1 + wholeNumberIn(count);
  const firstOf = (month: number): number => epochDay(Math.floor(month / 12), (month % 12) + 1, 1);
  const date = dayAt(Math.min(firstOf(months) + moment.date.day, firstOf(months + 1)) - 1);
  return printMoment({ ...moment, date });
}

/** A date takes only whole days, and a time of day wraps round at midnight. */
function addSeconds(value: Value, count: Value): string {
  const moment = momentIn(value) ?? refuse(`${shown(String(value))} is no date or time, so it takes no INTERVAL`);
  const { hour = 0, minute = 0, second = 0, fraction = '' } = moment.time ?? {};
  const total = hour * 3600 + minute * 60 + second + wholeNumberIn(count);
  const days = Math.floor(total / SECONDS_PER_DAY);
  const clock = total - days * SECONDS_PER_DAY;
  if (!moment.time && clock !== 0) refuse(`${shown(String(value))} is a date, so its INTERVAL must be of whole days`);
  const time = { hour: Math.floor(clock / 3600), minute: Math.floor(clock / 60) % 60, second: clock % 60, fraction };
  const date = moment.date && dayAt(dayNumber(moment.date) + days);
  return printMoment({ date, time: moment.time && time, offset: moment.offset });
}

/** `half` is 1 to round a half away from zero, and 0 to cut the digits off. */
function rounded(half: bigint, value: Value, places: Value = 0n): Value {
  if (momentIn(value)) refuse(`${shown(String(value))} is a date or a time, which SQLite cannot round`);
  const digits = Math.max(-MOST_PLACES, Math.min(wholeNumberIn(places), MOST_PLACES));
  const [up, down] = [digits, -digits].map((count) => 10n ** BigInt(Math.max(count, 0)));
  const [numerator, denominator] = numberIn(value);
  const nudge = (numerator < 0n ? -half : half) * denominator * down;
  return stored([((2n * numerator * up + nudge) / (2n * denominator * down)) * down, up], [value]);
}

interface Total {
  readonly sum: Fraction;
  readonly count: number;
  /** A value that was a float, if any was. */
  readonly float?: number;
}

function totalled(total: Total, operator: '+' | '-', value: Value | null): Total {
  if (value === null) return total;
  return {
    sum: calculate(operator, total.sum, numberIn(value)) as Fraction,
    count: total.count + (operator === '+' ? 1 : -1),
    float: typeof value === 'number' ? value : total.float,
  };
}

/** Text that sorts as timestamps do, whatever their precisions and offsets. If `other` is a date, only the day counts. */
export function instant(value: Value, other: Value = value): string {
  const moment = momentIn(value);
  if (!moment?.date) return refuse(`${shown(String(value))} is compared with a timestamp, and is none`);
  if (dayIn(other)) return printMoment({ date: moment.date });
  const { hour = 0, minute = 0, second = 0, fraction = '' } = moment.time ?? {};
  const time = { hour, minute, second, fraction: fraction.padEnd(9, '0') };
  return addSeconds(printMoment({ date: moment.date, time }), -(moment.offset ?? 0));
}

/** Adds functions to a connection, each as `lobport_NAME`. Each gives NULL if any argument is NULL. */
export function addFunctions(db: Sqlite.Database, functions: Record<string, (...values: never[]) => unknown>): void {
  for (const [name, apply] of Object.entries(functions)) {
    db.function(
      `lobport_${name}`,
      { deterministic: true, safeIntegers: true, varargs: true },
      (...values: unknown[]) => (values.includes(null) ? null : apply(...(values as never[]))),
    );
  }
}

export function addExactArithmetic(db: Sqlite.Database): void {
  addFunctions(db, {
    arithmetic,
    divide,
    add_months: addMonths,
    add_seconds: addSeconds,
    round: rounded.bind(null, 1n),
    trunc: rounded.bind(null, 0n),
    instant,
  });
  const results = {
    sum: ({ sum, float }: Total): Value => stored(sum, [float ?? 0n]),
    // Teradata's average is a FLOAT.
    avg: ({ sum, count }: Total): Value => Number(stored(calculate('/', sum, [BigInt(count), 1n]) as Fraction, [0])),
  };
  for (const [name, result] of Object.entries(results)) {
    db.aggregate<Total>(`lobport_${name}`, {
      safeIntegers: true,
      start: { sum: [0n, 1n], count: 0 },
      step: (total, value: unknown) => totalled(total, '+', value as Value | null),
      inverse: (total, value: unknown) => totalled(total, '-', value as Value | null),
      result: (total) => (total.count > 0 ? result(total) : null),
    });
  }
}
