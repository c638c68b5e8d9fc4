// Dates, numbers and times whose spelling has more than one reading, put in the exact form as the user's flags say.
import { Conformer } from '../../engine/conform';
import type { Transform } from '../../engine/contracts';
import { invalidOption } from '../../errors';
import { isNumeric, unboundedLob, type ColumnType, type Schema } from '../../schema/types';
import { chain } from '../../schema/values/checks';
import { formatItems, momentReader, type FormatItem } from '../../schema/values/date-format';
import { SHORT_YEAR, SHORT_YEAR_REMEDY, parseMoment, printMoment } from '../../schema/values/times';
import { invalidValue, type FieldCheck } from '../../schema/values/verdict';
import type { Spellings } from './source-options';

const DATE_THEN_TIME = /^(.+?)([ T]\d\d?[:.]\d\d.*)$/;
const YEAR_LAST = /^\s*(\d\d?)([-/.])(\d\d?)\2(\d{4})(?!\d)(.*)$/;

/** What the options do to text that is bound for a column of this type. Undefined if they do nothing. */
export function respelling(type: ColumnType, spellings: Spellings): FieldCheck | undefined {
  const { dateOrder, dateFormat, firstYear, decimalMark, utcOffset } = spellings;
  if (isNumeric(type)) return decimalMark && numberRespelling(decimalMark);
  const hasDate = type.kind === 'date' || type.kind === 'timestamp';
  return chain(
    !hasDate
      ? undefined
      : dateFormat === undefined
        ? dateOrder && dateRespelling(dateOrder)
        : patternRespelling(dateFormat, firstYear),
    'zoned' in type && type.zoned && utcOffset !== undefined ? zoning(utcOffset) : undefined,
  );
}

function numberRespelling(mark: '.' | ','): FieldCheck {
  const groupers = `${mark === '.' ? ',' : '.'} '\u2019\u00A0\u202F`;
  const spelling = new RegExp(
    String.raw`^([-+]?)(\d*|[1-9]\d{0,2}([${groupers}])\d{3}(?:\3\d{3})*)(?:[${mark}](\d+))?([eE][-+]?\d+)?$`,
  );
  return (bytes, start, end) => {
    const text = bytes.toString('utf8', start, end);
    const [, sign, whole, grouper, fraction, exponent = ''] = spelling.exec(text.trim()) ?? [];
    if (sign !== undefined) {
      return `${sign}${grouper ? whole.replaceAll(grouper, '') : whole}${fraction ? `.${fraction}` : ''}${exponent}`;
    }
    const remedy = 'Correct the value, or --decimal-mark. Digits may be grouped only in threes.';
    return /[.,]/.test(text) ? invalidValue(text, `number with "${mark}" before its fraction`, remedy) : undefined;
  };
}

function dateRespelling(order: 'dmy' | 'mdy'): FieldCheck {
  const form = order === 'dmy' ? 'day, month, year' : 'month, day, year';
  return (bytes, start, end) => {
    const text = bytes.toString('utf8', start, end);
    if (!/^\s*\d\d?[-/.]\d/.test(text)) return undefined;
    const [, first, , second, year, rest] = YEAR_LAST.exec(text) ?? [];
    const moment =
      year && parseMoment(`${year}-${order === 'dmy' ? `${second}-${first}` : `${first}-${second}`}${rest}`);
    if (moment) return printMoment(moment);
    return invalidValue(
      text,
      `date as ${form}`,
      SHORT_YEAR.test(text.trim()) ? SHORT_YEAR_REMEDY : 'Correct the value, or --date-order.',
    );
  };
}

/** Oracle's and PostgreSQL's names for the items of a pattern, with Teradata's. */
const ITEM_SYNONYMS: readonly (readonly [RegExp, string])[] = [
  [/MONTH/g, 'MMMM'],
  [/MON/g, 'MMM'],
  [/RR/g, 'YY'],
  [/HH(12|24)/g, 'HH'],
  [/FF\d?/g, 'S(F)'],
  [/[AP]M/g, 'T'],
];

function itemsOf(pattern: string, firstYear: number | undefined): FormatItem[] {
  const items = formatItems(
    ITEM_SYNONYMS.reduce((text, [item, own]) => text.replace(item, own), pattern.toUpperCase()),
  );
  if (!items || !['year', 'month', 'day'].every((wanted) => items.some(({ part }) => part === wanted))) {
    const remedy = 'Make it of YYYY or YY, MM or MON, and DD; and for a time, HH, MI, SS, FF and AM.';
    throw invalidOption(`${pattern} is no pattern of a date.`, remedy);
  }
  if (items.some(({ text }) => text === 'YY') && !(firstYear !== undefined && firstYear >= 1000 && firstYear <= 9900)) {
    const remedy = 'Name the earliest year that they stand for, such as --first-year 1950 for 1950 to 2049.';
    throw invalidOption(`The years of ${pattern} have no century.`, remedy);
  }
  return items;
}

function patternRespelling(pattern: string, firstYear: number | undefined): FieldCheck {
  const items = itemsOf(pattern, firstYear);
  const read = momentReader(items, firstYear);
  return (bytes, start, end) => {
    const text = bytes.toString('utf8', start, end).trim();
    const [, date = '', time] = DATE_THEN_TIME.exec(text) ?? [];
    const whole = read(text);
    const day = whole ? undefined : read(date);
    // Other spellings that leave no doubt are still read, unless the pattern could be taken for one of them.
    const moment = day
      ? parseMoment(printMoment(day) + time)
      : (whole ?? (items[0].text === 'YYYY' ? undefined : parseMoment(text)));
    return moment
      ? printMoment(moment)
      : invalidValue(text, `date as ${pattern}`, 'Correct the value, or --date-format.');
  };
}

/** True if any option says how values are spelled. */
export function hasSpellings({ dateOrder, dateFormat, decimalMark, utcOffset }: Spellings): boolean {
  return (dateOrder ?? dateFormat ?? decimalMark ?? utcOffset) !== undefined;
}

function zoning(utcOffset: string): FieldCheck {
  const offset = parseMoment(`00:00 ${utcOffset}`)?.offset;
  if (offset === undefined) throw invalidOption(`${utcOffset} is no offset from UTC.`, 'Write it as +02:00, or UTC.');
  return (bytes, start, end) => {
    const moment = parseMoment(bytes.toString('utf8', start, end));
    if (!moment || moment.offset !== undefined) return undefined;
    return printMoment({ time: { hour: 0, minute: 0, second: 0, fraction: '' }, ...moment, offset });
  };
}

/** How to get rows of `schema`: the schema to read the file by, which has text where it is respelled, and what follows. */
export function withSpellings(
  schema: Schema<unknown>,
  options: Spellings,
): { read: Schema<unknown>; transforms: Transform[] } {
  const { dateOrder, dateFormat, firstYear, decimalMark, utcOffset } = options;
  if (dateOrder && dateFormat)
    throw invalidOption('--date-order and --date-format both say how to read dates.', 'Keep one of them.');
  if (firstYear !== undefined && !dateFormat)
    throw invalidOption('--first-year needs --date-format.', SHORT_YEAR_REMEDY);
  const checks = schema.columns.map(({ type }) => respelling(type, options));
  if (!checks.some(Boolean)) return { read: schema, transforms: [] };
  const columns = schema.columns.map((column, at) =>
    checks[at] ? { name: column.name, type: unboundedLob('clob'), notNull: column.notNull } : column,
  );
  const transform: Transform = {
    name: 'spellings',
    description: JSON.stringify([dateOrder, decimalMark, utcOffset, ...(dateFormat ? [dateFormat, firstYear] : [])]),
    output: () => schema,
    async open() {
      const respeller = new Conformer({ columns: columns.map((column, at) => ({ ...column, check: checks[at] })) });
      return {
        schema,
        *apply(given) {
          const { batch, bad } = respeller.conform(given);
          yield { batch: batch.with({ schema, exact: false }), bad };
        },
      };
    },
  };
  return { read: { ...schema, columns, inferred: true }, transforms: [transform] };
}
