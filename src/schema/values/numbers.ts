// The exact form of an integer or a decimal is `-?digits[.digits]` with no leading zeros; a decimal may also be NaN
// or an infinity. A float is that with an optional exponent. A boolean is `true` or `false`.
import type { Problem } from '../../errors';
import { printType } from '../text';
import type { ColumnType } from '../types';
import { invalidValue, isDigit, wouldChange, type FieldCheck, type Verdict } from './verdict';

const MINUS = 0x2d;
const POINT = 0x2e;
const ZERO = 0x30;
/** A double keeps any integer or decimal of this many digits. */
export const SAFE_DIGITS = 15;
/** PostgreSQL's own limit on digits before the point, which keeps `1e999999999` from filling memory. */
const MAX_EXPONENT = 131_072;
const NUMBER_SPELLING = /^([+-]?)(\d*)(?:\.(\d*))?(?:e([+-]?\d+))?$/i;
const [TRUE, FALSE] = ['true', 'false'].map((word) => [...Buffer.from(word)]);
const TRUE_SPELLING = /^(true|t|yes|y|on|1)$/i;
const FALSE_SPELLING = /^(false|f|no|n|off|0)$/i;

/** Any spelling of a finite number as plain digits, keeping its trailing zeros; undefined if it is no number. */
export function plainDecimal(text: string): string | undefined {
  const [, sign, whole, fraction = '', exponent = '0'] = NUMBER_SPELLING.exec(text.trim()) ?? [];
  if (!(whole || fraction) || Math.abs(Number(exponent)) > MAX_EXPONENT) return undefined;
  const point = whole.length + Number(exponent);
  const digits = ('0'.repeat(Math.max(0, -point)) + whole + fraction).padEnd(point, '0');
  const before = digits.slice(0, Math.max(0, point)).replace(/^0+/, '') || '0';
  const after = digits.slice(Math.max(0, point));
  return `${sign === '-' ? '-' : ''}${before}${after && `.${after}`}`;
}

/** One spelling for each finite number, so that numbers can be compared as text; undefined if it is no number. */
export function normalDecimal(text: string): string | undefined {
  const plain = plainDecimal(text);
  if (plain === undefined) return undefined;
  let end = plain.length;
  if (plain.includes('.')) while (plain[end - 1] === '0') end--;
  const trimmed = plain.slice(0, plain[end - 1] === '.' ? end - 1 : end);
  return trimmed === '-0' ? '0' : trimmed;
}

/** The shortest text that reads back as the same double. */
export function floatText(value: number): string {
  return Object.is(value, -0) ? '-0' : String(value);
}

/** The single-precision float nearest to `text`. Rounding by way of a double can land on a false tie. */
export function nearestSingle(text: string): number {
  const double = Number(text);
  const single = Math.fround(double);
  const other = 2 * double - single;
  if (single === double || !Number.isFinite(other) || Math.fround(other) !== other) return single;
  const [exact, tie] = [text, double.toPrecision(100)].map((spelling) => {
    const [whole, fraction = ''] = (plainDecimal(spelling) ?? '0').split('.');
    return BigInt(whole + fraction.padEnd(200, '0').slice(0, 200));
  });
  return exact === tie ? single : exact > tie ? Math.max(single, other) : Math.min(single, other);
}

/** The value of a field in the exact form of an integer. Exact up to 15 digits. */
export function readInteger(bytes: Buffer, start: number, end: number): number {
  const negative = bytes[start] === MINUS;
  let value = 0;
  for (let at = negative ? start + 1 : start; at < end; at++) value = value * 10 + (bytes[at] - ZERO);
  return negative ? 0 - value : value;
}

/** The nearest double to a finite decimal in the exact form, of up to 15 digits: one division of exact integers. */
export function readDecimal(bytes: Buffer, start: number, end: number): number {
  const negative = bytes[start] === MINUS;
  let digits = 0;
  let divisor = 0;
  for (let at = negative ? start + 1 : start; at < end; at++) {
    if (bytes[at] === POINT) divisor = 1;
    else {
      digits = digits * 10 + (bytes[at] - ZERO);
      divisor *= 10;
    }
  }
  return (negative ? -digits : digits) / (divisor || 1);
}

function specialValue(text: string): string | undefined {
  const [, sign, word] = /^([+-]?)(nan|inf|infinity)$/i.exec(text.trim()) ?? [];
  if (!word) return undefined;
  return word.toLowerCase() === 'nan' ? 'NaN' : `${sign === '-' ? '-' : ''}Infinity`;
}

function notANumber(text: string, type: ColumnType): Problem {
  const remedy = /\d[,.' \u00A0\u202F\u2019]\d/.test(text)
    ? "Write it with a point for decimals and no thousands separator, or pass --decimal-mark ',' or '.' to `copy`."
    : 'Correct the value, or declare the column as text.';
  return invalidValue(text, printType(type), remedy);
}

/** Where the point is (or `end`, if there is none) in a field of the exact finite form; -1 in any other field. */
function findPoint(bytes: Buffer, start: number, end: number): number {
  const first = bytes[start] === MINUS ? start + 1 : start;
  let point = first;
  while (point < end && isDigit(bytes[point])) point++;
  if (point === first || (bytes[first] === ZERO && point > first + 1)) return -1;
  if (point === end) return end;
  if (bytes[point] !== POINT || point + 1 === end) return -1;
  for (let at = point + 1; at < end; at++) if (!isDigit(bytes[at])) return -1;
  return point;
}

export function integerCheck(type: ColumnType & { kind: 'integer' }): FieldCheck {
  const limit = 2 ** (type.bytes * 8 - 1);
  const alwaysFits = String(BigInt(limit)).length - 1;
  const respell = (text: string): Verdict => {
    const normal = normalDecimal(text);
    if (normal === undefined) return notANumber(text, type);
    if (normal.includes('.')) return wouldChange(text, printType(type), 'it would be rounded');
    const value = BigInt(normal);
    if (value < -limit || value >= limit) return wouldChange(text, printType(type), 'it is out of range');
    return normal === text ? undefined : normal;
  };
  return (bytes, start, end) => {
    const digits = end - start - (bytes[start] === MINUS ? 1 : 0);
    if (digits <= alwaysFits && findPoint(bytes, start, end) === end) return undefined;
    return respell(bytes.toString('utf8', start, end));
  };
}

export function decimalCheck(type: ColumnType & { kind: 'decimal' | 'number' }): FieldCheck {
  const scale = type.scale ?? Infinity;
  const wholeDigits = type.precision === undefined ? Infinity : type.precision - (type.scale ?? 0);
  const respell = (text: string): Verdict => {
    const special = specialValue(text);
    if (special === 'NaN' || (special && wholeDigits === Infinity)) return special;
    const plain = plainDecimal(text);
    if (plain === undefined) return notANumber(text, type);
    const [whole, fraction = ''] = plain.replace('-', '').split('.');
    const digits = whole + fraction;
    if (/[1-9]/.test(digits.slice(Math.max(0, whole.length + scale)))) {
      return wouldChange(text, printType(type), 'it would be rounded');
    }
    if (/[1-9]/.test(digits.slice(0, Math.max(0, whole.length - wholeDigits)))) {
      return wouldChange(text, printType(type), 'it is out of range');
    }
    const spareZeros = Math.max(0, fraction.length - Math.max(0, scale));
    return plain.slice(0, plain.length - spareZeros).replace(/\.$/, '');
  };
  return (bytes, start, end) => {
    const point = findPoint(bytes, start, end);
    const sign = bytes[start] === MINUS ? 1 : 0;
    if (point >= 0 && point - start - sign <= wholeDigits && Math.max(0, end - point - 1) <= scale) return undefined;
    return respell(bytes.toString('utf8', start, end));
  };
}

/** Decimal text takes the nearest float. An integer, a decimal, a wider float or an ANY has to keep its value. */
export function floatCheck(type: ColumnType & { kind: 'float' }, from: ColumnType): FieldCheck {
  const mustBeExact =
    from.kind === 'float' ? from.bytes > type.bytes : ['integer', 'decimal', 'number', 'any'].includes(from.kind);
  const keepsValue = (text: string, stored: number): boolean => {
    const normal = normalDecimal(text);
    // A number that spells a single-precision value, as 0.1 does, reads back as it was written.
    const spells = (digits: number): boolean => normal === normalDecimal(stored.toPrecision(digits));
    if (from.kind !== 'integer' && type.bytes === 4 && [1, 2, 3, 4, 5, 6, 7, 8, 9].some(spells)) return true;
    return normal === (Number.isInteger(stored) ? String(BigInt(stored)) : normalDecimal(String(stored)));
  };
  const isPlainlySafe = (bytes: Buffer, start: number, end: number): boolean =>
    (!mustBeExact || (type.bytes === 8 && end - start <= SAFE_DIGITS)) &&
    end - start <= 2 * SAFE_DIGITS &&
    findPoint(bytes, start, end) >= 0;
  return (bytes, start, end) => {
    if (isPlainlySafe(bytes, start, end)) return undefined;
    const text = bytes.toString('utf8', start, end);
    const special = specialValue(text);
    if (special) return special;
    const plain = plainDecimal(text);
    if (plain === undefined) return notANumber(text, type);
    const stored = type.bytes === 4 ? nearestSingle(text) : Number(text);
    if (!Number.isFinite(stored) || (stored === 0 && /[1-9]/.test(plain))) {
      return wouldChange(text, printType(type), 'it is out of range');
    }
    // A real of an ANY column is a double already, though its shortest spelling may not be its exact value.
    const isDouble = from.kind === 'any' && type.bytes === 8 && /[.e]/.test(text);
    if (mustBeExact && !isDouble && !keepsValue(text, stored)) {
      return wouldChange(text, printType(type), 'it would be rounded');
    }
    return /^-?\d\S*$/.test(text) ? undefined : floatText(Number(text));
  };
}

export const booleanCheck: FieldCheck = (bytes, start, end) => {
  const exact = end - start === TRUE.length ? TRUE : FALSE;
  if (end - start === exact.length && exact.every((byte, at) => bytes[start + at] === byte)) return undefined;
  const text = bytes.toString('utf8', start, end);
  if (TRUE_SPELLING.test(text.trim())) return 'true';
  if (FALSE_SPELLING.test(text.trim())) return 'false';
  return invalidValue(text, 'BOOLEAN', 'Write true or false (t, f, yes, no, 1 and 0 are read too).');
};
