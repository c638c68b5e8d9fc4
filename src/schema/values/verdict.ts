import type { Problem } from '../../errors';

/** `undefined`: the value is right as it stands. A string: the same value in its exact form. Otherwise a bad row. */
export type Verdict = undefined | string | Problem;

/** Judges the field at `bytes[start..end)`, which is not NULL. */
export type FieldCheck = (bytes: Buffer, start: number, end: number) => Verdict;

/** Judges a value that is at hand as text. */
export function checkText(check: FieldCheck | undefined, text: string): Verdict {
  const bytes = Buffer.from(text);
  return check?.(bytes, 0, bytes.length);
}

const LONGEST_SHOWN = 60;

/** A value as a message shows it. */
export function shown(text: string): string {
  return JSON.stringify(text.length > LONGEST_SHOWN ? `${text.slice(0, LONGEST_SHOWN)}...` : text);
}

export function invalidValue(text: string, typeName: string, remedy: string): Problem {
  return { code: 'INVALID_VALUE', message: `${shown(text)} is not a valid ${typeName}.`, remedy };
}

export function wouldChange(text: string, typeName: string, effect: string): Problem {
  return {
    code: 'VALUE_WOULD_CHANGE',
    message: `${shown(text)} does not fit ${typeName}: ${effect}.`,
    remedy: 'Correct the value, or give the column a type that holds it.',
  };
}

export function isDigit(byte: number): boolean {
  return (byte - 0x30) >>> 0 <= 9;
}
