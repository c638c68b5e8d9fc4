// What SQLite tells only in the text of its CREATE statements. Names are given in lower case, as SQLite ignores case.
import type Sqlite from 'better-sqlite3';
import { quoteName } from '../sql-text';

/** SQLite takes a name in any of four kinds of quotes. */
const TOKEN =
  /\s+|--.*|\/\*[^]*?(?:\*\/|$)|(?<quoted>(?:"[^"]*")+|(?:'[^']*')+|(?:`[^`]*`)+|\[[^\]]*\])|(?<plain>[\w$\u0080-\uffff]+|[^])/g;

/** The keywords, names, strings and symbols of some SQL, without their quotes. */
export function wordsOf(sql: string): string[] {
  return [...sql.toLowerCase().matchAll(TOKEN)].flatMap(({ groups: { quoted, plain } = {} }) =>
    quoted ? quoted.slice(1, -1).replaceAll(quoted[0].repeat(2), quoted[0]) : (plain ?? []),
  );
}

/** The text that follows the first use of a keyword. */
export function textAfter(sql: string, keyword: string): string {
  const found = [...sql.matchAll(TOKEN)].find(({ groups }) => groups?.plain?.toLowerCase() === keyword);
  return found ? sql.slice(found.index + keyword.length).trim() : '';
}

/** The word that follows each place where these words stand in a row. */
export function wordsAfter(words: readonly string[], ...phrase: string[]): string[] {
  return words.filter((_, at) => phrase.every((word, offset) => words[at - phrase.length + offset] === word));
}

export interface Write {
  readonly table: string;
  readonly isInsert: boolean;
}

/** The tables that some statements write to. A name that is no table's may be among them. */
export function writesOf(words: readonly string[]): Write[] {
  return words.flatMap((word, at) => {
    const isDelete = word === 'from' && words[at - 1] === 'delete';
    if (word !== 'into' && word !== 'update' && !isDelete) return [];
    const name = words[at + 1] === 'or' ? at + 3 : at + 1;
    return { table: words[words[name + 1] === '.' ? name + 2 : name] ?? '', isInsert: word === 'into' };
  });
}

export interface Trigger {
  readonly table: string;
  readonly event: string;
  readonly words: readonly string[];
  readonly writes: readonly Write[];
}

export interface Definition {
  /** In its own letter case. */
  readonly name: string;
  readonly type: string;
  readonly sql: string;
}

/** The CREATE statements of one database of a connection. */
export class Definitions {
  /** The tables and the views. */
  readonly tables = new Map<string, Definition>();
  readonly triggers: Trigger[] = [];

  constructor(db: Sqlite.Database, schema: string) {
    const query = `SELECT name, type, tbl_name AS owner, sql FROM ${quoteName(schema)}.sqlite_schema WHERE type <> 'index'`;
    for (const row of db.prepare<[], Definition & { owner: string }>(query).all()) {
      if (row.type === 'trigger') this.triggers.push(readTrigger(row.owner, row.sql));
      else this.tables.set(row.name.toLowerCase(), row);
    }
  }

  sqlOf(table: string): string {
    return this.tables.get(table.toLowerCase())?.sql ?? '';
  }

  triggersOn(table: string): Trigger[] {
    return this.triggers.filter((trigger) => trigger.table === table.toLowerCase());
  }

  /** The other tables whose triggers write to this one. */
  writersOf(table: string): string[] {
    const name = table.toLowerCase();
    const writing = this.triggers.filter(({ writes }) => writes.some((write) => write.table === name));
    return [...new Set(writing.map((trigger) => trigger.table))].filter((writer) => writer !== name);
  }
}

function readTrigger(table: string, sql: string): Trigger {
  const words = wordsOf(sql);
  const event = words.slice(0, words.indexOf('on')).findLast((word) => ['insert', 'update', 'delete'].includes(word));
  return { table: table.toLowerCase(), event: event ?? '', words, writes: writesOf(wordsOf(textAfter(sql, 'begin'))) };
}
