// A user's SQL behind a pooler, where the session goes on to another client after each transaction.
import { LobportError } from '../../errors';
import { is, tokenize, type Token } from '../sql-text';

/** The forms of RESET that do not name their setting, and its name. */
const RESET_NAMES: Readonly<Record<string, string>> = {
  'TIME ZONE': 'timezone',
  'SESSION AUTHORIZATION': 'session_authorization',
};

/** Statements, as their words in upper case, that leave something in the session for which there is no local form. */
const OUTLIVES_TRANSACTION = [
  /^(PREPARE(?! TRANSACTION )|LISTEN|DISCARD|LOAD|RESET ALL$|SET SESSION CHARACTERISTICS|DECLARE .* WITH HOLD)\b/,
  /^CREATE (OR REPLACE )?((GLOBAL|LOCAL) )?TEMP(ORARY)? (?!.* ON COMMIT DROP\b)/,
  /^SELECT .*\b(INTO TEMP(ORARY)? |PG_(TRY_)?ADVISORY_LOCK(_SHARED)? \(|SET_CONFIG \( .* , FALSE \))/,
];

export function needsOwnSession(what: string): LobportError {
  return new LobportError({
    code: 'NEEDS_OWN_SESSION',
    message: `${what}, and a pooler may give each transaction another session.`,
    remedy:
      'Connect to the server itself. If the pooler keeps a session for each client, add pool_mode=session to the URL.',
  });
}

/** Makes each SET and RESET last only for the transaction. `settings` are those, for later transactions to repeat. */
export function confineToTransaction(sql: string): { sql: string; settings: string[] } {
  const settings: string[] = [];
  let [confined, copiedTo] = ['', 0];
  for (const tokens of statementsIn(sql)) {
    const words = tokens.map(({ kind, text }) => (kind === 'string' ? "''" : text.toUpperCase())).join(' ');
    if (OUTLIVES_TRANSACTION.some((pattern) => pattern.test(words))) {
      throw needsOwnSession(`The statement that starts with ${words.split(' ', 2).join(' ')} changes its session`);
    }
    if (!/^(SET|RESET) (?!(LOCAL|TRANSACTION|CONSTRAINTS)\b)/.test(words)) continue;
    const { end } = tokens[tokens.length - 1];
    const rest = sql.slice(tokens[/^SET SESSION (?!AUTHORIZATION\b)/.test(words) ? 1 : 0].end, end).trim();
    const local = is(tokens[0], 'SET')
      ? `SET LOCAL ${rest}`
      : `SET LOCAL ${RESET_NAMES[words.slice('RESET '.length)] ?? rest} TO DEFAULT`;
    settings.push(local);
    confined += sql.slice(copiedTo, tokens[0].start) + local;
    copiedTo = end;
  }
  return { sql: confined + sql.slice(copiedTo), settings };
}

function statementsIn(sql: string): Token[][] {
  const statements: Token[][] = [[]];
  for (const token of tokenize(sql)) {
    if (is(token, ';')) statements.push([]);
    else statements[statements.length - 1].push(token);
  }
  return statements;
}
