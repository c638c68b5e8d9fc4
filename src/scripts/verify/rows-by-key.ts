import type Sqlite from 'better-sqlite3';
import { execSorting, openScratchDatabase, removeScratchDatabase } from '../../engine/scratch-database';
import type { TempFiles } from '../../lobs/temp-files';
import { SOURCE, keyOf, type Side } from './row-prints';
import type { Surplus } from './unmatched-rows';

interface Entry {
  readonly key: string;
  readonly side: Side;
  readonly print: string;
  readonly row: number;
}

/** What the two sides have under one key. */
interface Group {
  readonly key: string;
  /** The last of the source's rows. */
  source?: Entry;
  /** One of the target's rows: one that differs from the source's, if any does. */
  target?: Entry;
  targetRows: number;
}

/**
 * Every row of both sides of an upsert, in a temporary SQLite file. Of the source's rows with one key only the last
 * counts, and each row of the target that has the key must equal it.
 */
export class RowsByKey {
  /** The number of distinct keys in the source. It is known once `surpluses` has ended. */
  sourceKeys = 0;
  private readonly db: Sqlite.Database;
  private readonly insert: Sqlite.Statement;

  constructor(
    temp: TempFiles,
    private readonly keyWidth: number,
  ) {
    this.db = openScratchDatabase(temp).exec(
      'BEGIN; CREATE TABLE entries (key TEXT, side INTEGER, print TEXT, row INTEGER)',
    );
    this.insert = this.db.prepare('INSERT INTO entries VALUES (?, ?, ?, ?)');
  }

  /** Each side's rows must be added in their order. */
  add(side: Side, print: string, row: number): void {
    this.insert.run(keyOf(print, this.keyWidth), side, print, row);
  }

  /** The rows that have no equal, with those of one key together. */
  *surpluses(): Generator<Surplus> {
    execSorting(this.db.exec('COMMIT'), 'CREATE INDEX by_key ON entries (key, side)');
    let group: Group | undefined;
    for (const entry of this.db.prepare<[], Entry>('SELECT * FROM entries ORDER BY key, side, rowid').iterate()) {
      if (group?.key !== entry.key) {
        if (group) yield* this.surplusesOf(group);
        group = { key: entry.key, targetRows: 0 };
      }
      if (entry.side === SOURCE) group.source = entry;
      else if (group.targetRows++ === 0 || entry.print !== group.source?.print) group.target = entry;
    }
    if (group) yield* this.surplusesOf(group);
  }

  close(): void {
    removeScratchDatabase(this.db);
  }

  private *surplusesOf({ source, target, targetRows }: Group): Generator<Surplus> {
    if (source) this.sourceKeys++;
    const matched = source?.print === target?.print ? 1 : 0;
    if (source && !matched) yield { ...source, count: 1 };
    if (target && targetRows > matched) yield { ...target, count: matched - targetRows };
  }
}
