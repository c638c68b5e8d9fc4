// A row may be rejected before a stage has respelled its values, or after. Both kinds are saved in one file, which is
// later loaded with no respelling, so the earlier kind is respelled here.
import { indexOfName, namesOf } from '../schema/names';
import type { BadRow } from './batch';

/** Stands before a saved field whose meaning is not known, so that it cannot be loaded as a number or a date. */
const UNREAD = 'UNREAD ';

/** What a stage does to the text of one column. */
export interface Respelling {
  readonly column: string;
  /** The text as the stage gives it. Undefined if the stage cannot read it. */
  readonly respell: (text: string) => string | undefined;
  /** Whether a load that respells nothing might accept the text, as it would accept `1.234` for a fraction. */
  readonly loadsAsItIs: (text: string) => boolean;
}

export function respellRejected(bad: BadRow, respellings: readonly Respelling[]): BadRow {
  const { batch, row, text } = bad;
  const names = namesOf(batch.schema.columns);
  const fields = Array.from({ length: text?.length ?? batch.width }, (_, at) => text?.[at]);
  const rewrite = (at: number, change: (written: string) => string): void => {
    const value = fields[at] === undefined ? batch.field(row, at) : fields[at];
    if (!Buffer.isBuffer(value)) return;
    const written = value.toString();
    const changed = change(written);
    if (changed !== written) fields[at] = Buffer.from(changed);
  };
  if (fields.length === batch.width) {
    for (const { column, respell, loadsAsItIs } of respellings) {
      const at = indexOfName(names, column);
      if (at >= 0) rewrite(at, (written) => respell(written) ?? (loadsAsItIs(written) ? UNREAD + written : written));
    }
  } else {
    // The record has too many fields or too few, so any of them may belong to a column that is respelled.
    const isInDoubt = (written: string): boolean =>
      respellings.some(({ respell, loadsAsItIs }) => loadsAsItIs(written) && respell(written) !== written);
    fields.forEach((_, at) => rewrite(at, (written) => (isInDoubt(written.trim()) ? UNREAD + written : written)));
  }
  return { ...bad, text: fields };
}
