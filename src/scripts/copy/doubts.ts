// What the head of a file suggests that its author may have meant otherwise. A reading that could give a wrong value
// is refused. One that only keeps text as it is written gets a note.
import type { StepContext } from '../../engine/contracts';
import { UsageError, finding } from '../../errors';
import { indexOfName, namesOf } from '../../schema/names';
import { isFreeForm, isNumeric, type Column, type Schema } from '../../schema/types';
import { shown } from '../../schema/values/verdict';
import type { Layout } from './layout';
import type { FileOptions } from './source-options';

const THOUSANDS_OR_FRACTION = /^-?[1-9]\d{0,2}\.\d{3}$/;
const YEAR_LAST_DATE = /^\d\d?([-/.])\d\d?\1\d{4}\b/;
const NUMBER_WITH_MARKS = /^-?\d+([,. \u00A0\u202F]\d{3})*([,.]\d+)?$/;

export interface Examined {
  readonly file: string;
  readonly layout: Layout;
  readonly schema: Schema<unknown>;
  /** The types come from the file's own values. */
  readonly isInferred: boolean;
}

/** A column's values in the head of the file, without the empty ones. */
interface Sample {
  readonly column: Column;
  readonly values: readonly { readonly text: string; readonly line: number }[];
}

export function raiseDoubts(found: Examined, options: FileOptions, context: StepContext): void {
  const { file, layout, isInferred } = found;
  const samples = samplesOf(found, options);
  if (isInferred && options.header !== false && options.skipRows === undefined) refuseGroupHeadings(found);
  if (layout.delimiter === ';' && !options.decimalMark) refuseAmbiguousNumbers(samples, file);

  const texts = samples.filter(({ column, values }) => isFreeForm(column.type) && values.length > 0);
  const note = (chosen: readonly Sample[], what: string, remedy: string): void => {
    if (chosen.length === 0) return;
    const message = `The values of ${chosen.map(({ column }) => column.name).join(', ')} ${what}.`;
    context.notify(finding('note', { code: 'KEPT_AS_WRITTEN', message, remedy, place: { file } }));
  };
  const allLike = (pattern: RegExp): Sample[] =>
    texts.filter(({ values }) => values.every(({ text }) => pattern.test(text)));
  if (!options.trim && layout.first.fields.slice(1).every((name) => name.startsWith(' '))) {
    const spaced = texts.filter(({ values }) => values.some(({ text }) => text.startsWith(' ')));
    note(spaced, 'keep the space after the delimiter', 'To remove spaces around every field, pass --trim.');
  }
  if (isInferred && !options.dateOrder) {
    const remedy = 'To make dates of them in a new table, pass --date-order dmy or mdy.';
    note(allLike(YEAR_LAST_DATE), 'stay text, since day and month are never guessed', remedy);
  }
  if (isInferred && !options.decimalMark) {
    const marked = allLike(NUMBER_WITH_MARKS).filter(({ values }) => values.some(({ text }) => /[^-\d.]/.test(text)));
    const remedy = "To make numbers of them in a new table, pass --decimal-mark ',' or '.'.";
    note(marked, 'stay text, since their commas or spaces have more than one reading', remedy);
  }
}

function samplesOf(
  { layout: { first, rest }, schema: { columns } }: Examined,
  { header = true }: FileOptions,
): Sample[] {
  const rows = header ? rest : [first, ...rest];
  const names = first.fields.map((name) => name.trim());
  return namesOf(columns).map((name, position) => {
    const field = header ? indexOfName(names, name) : position;
    const values = rows.map(({ fields, line }) => ({ text: fields[field] ?? '', line }));
    return { column: columns[position], values: values.filter(({ text }) => text !== '') };
  });
}

/** A spreadsheet saves headings that span several columns as a line with gaps, above the real header. */
function refuseGroupHeadings({ file, layout: { first, rest } }: Examined): void {
  const names = first.fields.map((name) => name.trim());
  if (rest.length === 0 || !names.slice(1, names.findLastIndex(Boolean)).includes('')) return;
  throw new UsageError({
    code: 'AMBIGUOUS_LAYOUT',
    message: `Line ${first.line} leaves some columns without a name, so the header may be the next line.`,
    remedy: `Pass --skip-rows ${rest[0].index} if it is, and --skip-rows ${first.index} if it is not.`,
    place: { file, line: first.line },
  });
}

/** Semicolons are what spreadsheets use where the comma is the decimal mark, and there 1.234 is over a thousand. */
function refuseAmbiguousNumbers(samples: readonly Sample[], file: string): void {
  const withPoint = samples
    .filter(({ column }) => isNumeric(column.type))
    .flatMap(({ column, values }) => values.map((value) => ({ ...value, column: column.name })))
    .filter(({ text }) => text.includes('.'));
  if (withPoint.length === 0 || !withPoint.every(({ text }) => THOUSANDS_OR_FRACTION.test(text.trim()))) return;
  const [{ text, line, column }] = withPoint;
  throw new UsageError({
    code: 'AMBIGUOUS_NUMBER',
    message: `In a file with semicolons, the point in ${shown(text)} may mark thousands or a fraction.`,
    remedy: "Say which mark stands before a fraction: --decimal-mark '.' or --decimal-mark ','.",
    place: { file, line, column },
  });
}
