import { grouped, type Problem } from '../../errors';
import { printType } from '../text';
import {
  isBinary,
  isFreeForm,
  isNumeric,
  isSized,
  type Column,
  type ColumnType,
  type LobType,
  type StringType,
} from '../types';
import { anyAsText, isClassless, parseAny, printAny } from './any-values';
import {
  booleanCheck,
  decimalCheck,
  floatCheck,
  floatText,
  integerCheck,
  normalDecimal,
  plainDecimal,
} from './numbers';
import { momentCheck } from './times';
import { checkText, wouldChange, type FieldCheck, type Verdict } from './verdict';

const LOWER_T = 0x74;

/**
 * Checks that a field of type `from` is a value of type `to`, and gives it the exact form of `to`. Sizes and UTF-8 are
 * checked apart from this, since they apply to LOB handles too. `exact` says that the field is known to be in the
 * exact form of `from`. Undefined where there is nothing to check.
 */
export function conversion(from: ColumnType, to: ColumnType, exact: boolean): FieldCheck | undefined {
  if (from.kind === 'any' && to.kind !== 'any') {
    return chain((bytes, start, end) => anyAsText(bytes.toString('utf8', start, end)), grammarOf(to, from));
  }
  if (to.kind === 'any') return from.kind === 'any' ? undefined : intoAny(from);
  if (from.kind === 'boolean' && exact && isNumeric(to)) {
    return (bytes, start) => (bytes[start] === LOWER_T ? '1' : '0');
  }
  return exact && holdsEvery(to, from) ? undefined : grammarOf(to, from);
}

/**
 * A column that could have held the number 7 and holds the text 007 means that text. So its text goes to a numeric
 * column only where it is the number's own spelling. Undefined where there is nothing to check.
 */
export function spellingCheck(source: Column, to: ColumnType): FieldCheck | undefined {
  if (!isNumeric(to) || !isFreeForm(source.type) || !isClassless(source)) return undefined;
  const remedy = 'To store the number, CAST the value in a query. To keep the text, copy all the rows to a new target.';
  return (bytes, start, end) => {
    const field = bytes.toString('utf8', start, end);
    const text = source.type.kind === 'any' ? parseAny(field) : field;
    const plain = typeof text === 'string' ? plainDecimal(text) : undefined;
    if (typeof text !== 'string' || plain === undefined) return undefined;
    const stored = to.kind === 'float' ? floatText(Number(text)) : to.kind === 'integer' ? normalDecimal(text) : plain;
    if (stored === text) return undefined;
    return { ...wouldChange(text, printType(to), 'it is text, and would become a number, spelled otherwise'), remedy };
  };
}

/** Runs `second` on what `first` made of the field. */
export function chain(first: FieldCheck | undefined, second: FieldCheck | undefined): FieldCheck | undefined {
  if (!first || !second) return first ?? second;
  return (bytes, start, end): Verdict => {
    const verdict = first(bytes, start, end);
    if (verdict === undefined) return second(bytes, start, end);
    return typeof verdict === 'string' ? (checkText(second, verdict) ?? verdict) : verdict;
  };
}

function grammarOf(to: ColumnType, from: ColumnType): FieldCheck | undefined {
  switch (to.kind) {
    case 'integer':
      return integerCheck(to);
    case 'decimal':
    case 'number':
      return decimalCheck(to);
    case 'float':
      return floatCheck(to, from);
    case 'boolean':
      return booleanCheck;
    case 'date':
    case 'time':
    case 'timestamp':
      return momentCheck(to);
    default:
      return undefined;
  }
}

function intoAny(from: ColumnType): FieldCheck | undefined {
  if (from.kind === 'integer') return undefined;
  if (isBinary(from)) return (bytes, start, end) => printAny(bytes.subarray(start, end));
  return (bytes, start, end) => {
    const text = bytes.toString('utf8', start, end);
    return printAny(from.kind === 'float' && text !== 'NaN' ? Number(text) : text);
  };
}

function holdsEvery(to: ColumnType, from: ColumnType): boolean {
  if (isFreeForm(to)) return true;
  if (to.kind === 'integer') return from.kind === 'integer' && from.bytes <= to.bytes;
  if (to.kind === 'float' && from.kind === 'float') return from.bytes <= to.bytes;
  if (to.kind === 'number' && to.scale === undefined) return ['integer', 'decimal', 'number'].includes(from.kind);
  return printType(from) === printType(to);
}

/** True if no value of `from` can be too long for `to`. */
export function isLongEnough(to: StringType | LobType, from: ColumnType): boolean {
  if (!isSized(from)) return false;
  return from.size * (from.unit === 'characters' && to.unit === 'bytes' ? 4 : 1) <= to.size;
}

export function tooLong(type: StringType | LobType, bytes: number, characters?: number): Problem {
  const length = `${characters === undefined ? '' : `${grouped(characters)} characters and `}${grouped(bytes)} bytes`;
  return {
    code: 'VALUE_TOO_LONG',
    message: `The value has ${length}; ${printType(type)} holds ${grouped(type.size)} ${type.unit}.`,
    remedy: 'Shorten the value or widen the column. lobport never cuts a value.',
  };
}
