// Values that lobport's types hold and Teradata's would refuse or change.
import { printType } from '../../schema/text';
import {
  MAX_DECIMAL_DIGITS,
  type ColumnType,
  type DateType,
  type IntervalType,
  type TimeType,
} from '../../schema/types';
import { normalDecimal } from '../../schema/values/numbers';
import { momentCheck } from '../../schema/values/times';
import { checkText, invalidValue, wouldChange, type FieldCheck, type Verdict } from '../../schema/values/verdict';

/** NUMBER reaches from 1E-130 to just under 1E126. */
const NUMBER_RANGE = /^-?(?:0|[1-9]\d{0,125}(?:\.\d+)?|0\.0{0,129}[1-9]\d*)$/;
const MOMENT_RANGE =
  /^(?:\d{4}-\d\d-\d\d ?)?(?:(?!24)\d\d:\d\d:[\d.]+(?:-(?:0\d|1[0-2]):\d\d|\+(?:0\d|1[0-3]):\d\d|\+14:00)?)?$/;
const LATER_FIELDS = { YEAR: '', MONTH: '-\\d\\d?', DAY: '', HOUR: ' \\d\\d?', MINUTE: ':\\d\\d?', SECOND: ':\\d\\d?' };

/** Runs on values in the exact form of the type. */
export function valueCheck(type: ColumnType, isUppercase = false): FieldCheck | undefined {
  const refusing =
    (effect: string, isRefused: (text: string) => boolean): FieldCheck =>
    (bytes, start, end) => {
      const text = bytes.toString('utf8', start, end);
      return isRefused(text) ? wouldChange(text, printType(type), effect) : undefined;
    };
  switch (type.kind) {
    case 'float':
    case 'decimal':
      return refusing('Teradata has no such number', (text) => !Number.isFinite(Number(text)));
    case 'number':
      return refusing(`it is out of range, or has more than ${MAX_DECIMAL_DIGITS} digits`, (text) => {
        const normal = normalDecimal(text) ?? '';
        return (
          !NUMBER_RANGE.test(normal) || normal.replace(/\D/g, '').replace(/^0+|0+$/g, '').length > MAX_DECIMAL_DIGITS
        );
      });
    case 'date':
    case 'time':
    case 'timestamp':
      return refusing("it is outside Teradata's range", (text) => !MOMENT_RANGE.test(text));
    case 'interval':
      return intervalCheck(type);
    case 'period':
      return periodCheck(type.of);
    case 'byte':
      return (bytes, start, end) =>
        end - start < type.size
          ? wouldChange(bytes.toString('hex', start, end), printType(type), 'it would be padded with zeros')
          : undefined;
    default:
      return isUppercase ? refusing('the column is UPPERCASE', (text) => text !== text.toUpperCase()) : undefined;
  }
}

function intervalCheck(type: IntervalType): FieldCheck {
  const fields = Object.keys(LATER_FIELDS);
  const later = Object.values(LATER_FIELDS).slice(fields.indexOf(type.from) + 1, fields.indexOf(type.to) + 1);
  const fraction = type.precision > 0 ? `(?:\\.\\d{1,${type.precision}})?` : '';
  const form = new RegExp(`^ *-?\\d{1,${type.digits}}${later.join('')}${fraction}$`);
  return (bytes, start, end) => {
    const text = bytes.toString('utf8', start, end);
    if (form.test(text)) return undefined;
    return invalidValue(
      text,
      printType(type),
      'Write it as in an INTERVAL literal, with no more digits than the type has.',
    );
  };
}

/** The driver's form is the two bounds with a comma between. Teradata's own, `('a', 'b')`, is taken too. */
function periodCheck(of: DateType | TimeType): FieldCheck {
  const check = momentCheck(of);
  return (bytes, start, end): Verdict => {
    const text = bytes.toString('utf8', start, end);
    const written = text.replace(/^\('(.*)', ?'(.*)'\)$/, '$1,$2').split(',');
    const bounds = written.map((bound) => checkText(check, bound) ?? bound);
    const problem = bounds.find((bound) => typeof bound !== 'string');
    if (problem) return problem;
    const exact = bounds as string[];
    if (exact.length === 2 && exact.every((bound) => MOMENT_RANGE.test(bound))) return exact.join(',');
    return invalidValue(text, `PERIOD(${printType(of)})`, 'Write its beginning and its end, with a comma between.');
  };
}
