// The escapes with which PostgreSQL's text format and MySQL's INTO OUTFILE write bytes, such as `\n` for a line feed.
export const ESCAPE_SEQUENCES = ['postgres', 'mysql'] as const;
export type EscapeSequences = (typeof ESCAPE_SEQUENCES)[number];

/** The most bytes that follow the escape in one sequence. */
export const LONGEST_SEQUENCE = 3;

const LETTERS: Readonly<Record<EscapeSequences, Readonly<Partial<Record<string, string>>>>> = {
  postgres: { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' },
  mysql: { 0: '\0', b: '\b', n: '\n', r: '\r', t: '\t', Z: '\x1a' },
};

/**
 * The byte that the text after an escape stands for, and the length of the text that says so. Undefined for `N`,
 * which stays as it is written so that `\N` can be the NULL text.
 */
export function readSequence(text: string, kind: EscapeSequences): { byte: number; length: number } | undefined {
  if (text === '' || text[0] === 'N') return undefined;
  const [number, octal, hex] = (kind === 'postgres' && /^(?:([0-7]{1,3})|x([\dA-Fa-f]{1,2}))/.exec(text)) || [];
  if (number) return { byte: octal ? parseInt(octal, 8) : parseInt(hex, 16), length: number.length };
  return { byte: (LETTERS[kind][text[0]] ?? text).charCodeAt(0), length: 1 };
}
