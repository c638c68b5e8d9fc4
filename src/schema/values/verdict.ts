import type { Problem } from '../../errors';

/** `undefined`: the value is right as it stands. A string: the same value in its exact form. Otherwise a bad row. */
export type Verdict = undefined | string | Problem;

export interface FieldCheck {
  /** Judges the field at `bytes[start..end)`, which is not NULL. */
  (bytes: Buffer, start: number, end: number): Verdict;
  /** Judges a large value without holding it whole. No piece ends inside a character, and each lasts until the next. */
  readonly inPieces?: (pieces: Iterable<Buffer>) => Problem | undefined;
}

/** For a check that passes a text exactly when it passes each part of it, and so can judge one of any size. */
export function piecewise(check: (bytes: Buffer, start: number, end: number) => Problem | undefined): FieldCheck {
  const inPieces: FieldCheck['inPieces'] = (pieces) => {
    for (const piece of pieces) {
      const problem = check(piece, 0, piece.length);
      if (problem) return problem;
    }
    return undefined;
  };
  return Object.assign(check, { inPieces });
}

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

/** What programs commonly write for a missing value. */
export const NULL_WORD = /^(null|\(null\)|\\N|n\/?a|#n\/a|none|nil|\?|-)$/i;

export function invalidValue(text: string, typeName: string, remedy: string): Problem {
  const word = text.trim();
  const flags = `${word === text ? '' : '--trim '}--null-text '${word}'`;
  return {
    code: 'INVALID_VALUE',
    message: `${shown(text)} is not a valid ${typeName}.`,
    remedy: NULL_WORD.test(word)
      ? `If it is a data file's word for NULL, pass ${flags} (\`nullText\` in a job). Otherwise: ${remedy}`
      : remedy,
  };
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
