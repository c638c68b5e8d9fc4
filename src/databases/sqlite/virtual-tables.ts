// The virtual tables that come with SQLite: full-text indexes (FTS3, FTS4 and FTS5), R*Trees and Geopoly.
import Sqlite from 'better-sqlite3';
import { UsageError } from '../../errors';
import type { ColumnType } from '../../schema/types';
import { textAfter, wordsAfter, wordsOf } from './definitions';

/** What an R*Tree keeps of a coordinate, whatever it is given. */
const COORDINATES: Readonly<Partial<Record<string, ColumnType>>> = {
  rtree: { kind: 'float', bytes: 4 },
  rtree_i32: { kind: 'integer', bytes: 4 },
};
/** These know their rows by the rowid, which is none of their columns. */
const KEYED_BY_ROWID = ['fts3', 'fts4', 'fts5', 'geopoly'];

export interface VirtualTable {
  /** The module and its arguments, as they follow USING. */
  readonly using: string;
  /**
   * `own`: it stores its rows. `external`: it indexes those of another table. `contentless`: it indexes text that it
   * does not keep. `computed`: it works its rows out, as `fts5vocab` does.
   */
  readonly rows: 'own' | 'external' | 'contentless' | 'computed';
  /** The table that holds the rows of an `external` one. */
  readonly content?: string;
  readonly isKeyedByRowid: boolean;
  /** The hidden column in which FTS4 keeps each row's language. */
  readonly languageColumn?: string;
  /** For an R*Tree, whose first column is its key: the type of the `count` columns after that one. */
  readonly coordinates?: { readonly type: ColumnType; readonly count: number };
}

/** Undefined unless the statement creates a virtual table. */
export function virtualTableOf(sql: string): VirtualTable | undefined {
  if (!/^CREATE VIRTUAL/i.test(sql)) return undefined;
  const using = textAfter(sql, 'using');
  const [module, ...words] = wordsOf(using);
  const option = (name: string): string | undefined =>
    ['fts4', 'fts5'].includes(module) ? wordsAfter(words, name, '=')[0]?.replace(/^[,)]$/, '') : undefined;
  const [content, type, isKeyedByRowid] = [option('content'), COORDINATES[module], KEYED_BY_ROWID.includes(module)];
  const stored = content === undefined ? 'own' : content === '' ? 'contentless' : 'external';
  return {
    using,
    rows: isKeyedByRowid || type ? stored : 'computed',
    content,
    isKeyedByRowid,
    languageColumn: option('languageid'),
    // A column with a plus before its name may hold anything.
    coordinates: type && { type, count: wordsAfter(words, ',').filter((word) => word !== '+').length },
  };
}

/** False if such a table needs something that only an application has, such as its own tokenizer. */
export function canBeCreated({ using }: VirtualTable): boolean {
  const db = new Sqlite(':memory:');
  try {
    db.prepare(`CREATE VIRTUAL TABLE lobport_trial USING ${using}`).run();
    return true;
  } catch {
    return false;
  } finally {
    db.close();
  }
}

export function notADataTable(message: string, remedy: string): UsageError {
  return new UsageError({ code: 'NOT_A_DATA_TABLE', message, remedy });
}
