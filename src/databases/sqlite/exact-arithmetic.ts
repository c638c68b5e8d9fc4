// SQLite keeps a date as text, so its own arithmetic makes 2023 of '2024-05-06' - 1. It also adds decimals as floats.
// SQL that was written for Teradata calls these functions instead, which tell a date from a number by its value.
import type Sqlite from 'better-sqlite3';
import { calculate, parseFraction, printFraction, type Arithmetic, type Fraction } from '../../schema/values/fractions';
import { INTEGER_DATE_BASE } from '../../schema/values/integer-date';
import { epochDay, parseMoment, printMoment, type Moment } from '../../schema/values/times';
import { shown } from '../../schema/values/verdict';
import { asSqliteNumber } from './affinity';

type Value = string | number | bigint | Buffer;
type Day = NonNullable<Moment['date']>;

/** What the SQL shows of a division's operands: both are integers, one is not, or it cannot be told. */
export type Quotient = 'integer' | 'fraction' | 'unknown';

const SECONDS_PER_DAY = 86_400;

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

function plainNumber(value: Value): Value {
  return momentIn(value) ? refuse(`${shown(String(value))} is a date or a time, which SQLite cannot round`) : value;
}

/** Text that sorts as timestamps do, whatever their precisions and offsets. If `other` is a date, only the day counts. */
function instant(value: Value, other: Value = value): string {
  const moment = momentIn(value);
  if (!moment?.date) return refuse(`${shown(String(value))} is compared with a timestamp, and is none`);
  if (dayIn(other)) return printMoment({ date: moment.date });
  const { hour = 0, minute = 0, second = 0, fraction = '' } = moment.time ?? {};
  const time = { hour, minute, second, fraction: fraction.padEnd(9, '0') };
  return addSeconds(printMoment({ date: moment.date, time }), -(moment.offset ?? 0));
}

/** Adds the functions to a connection. Each gives NULL if any argument is NULL. */
export function addExactArithmetic(db: Sqlite.Database): void {
  const functions = {
    arithmetic,
    divide,
    add_months: addMonths,
    add_seconds: addSeconds,
    number: plainNumber,
    instant,
  };
  for (const [name, apply] of Object.entries(functions)) {
    db.function(
      `lobport_${name}`,
      { deterministic: true, safeIntegers: true, varargs: true },
      (...values: unknown[]) => (values.includes(null) ? null : (apply as (...values: unknown[]) => Value)(...values)),
    );
  }
}
