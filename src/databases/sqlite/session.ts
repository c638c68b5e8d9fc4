import { rmSync } from 'node:fs';
import Sqlite from 'better-sqlite3';
import { codeOf } from '../../errors';
import type { ListedTable, Parameter, Session, Table, TableName } from '../contract';
import { tableFacts, tableOf, type TableFacts } from './catalog';
import { rolledBack, type SqliteFile } from './file';
import { listTables } from './listing';
import { rowWriter, type RowWriter, type SinkPlan } from './sink';

/** A session in the thread that makes it. One that writes rows is held by the writing thread, for a RemoteSession. */
export class SqliteSession implements Omit<Session, 'openSink'> {
  private readonly locks: Sqlite.Database[] = [];
  /** Present while this session is part of the file's transaction. */
  private isOpen?: () => boolean;

  /** Takes over the file. */
  constructor(
    private readonly file: SqliteFile,
    private readonly signal: AbortSignal,
  ) {}

  async query(sql: string, parameters: readonly Parameter[] = []): Promise<(string | null)[][]> {
    const rows = this.file.run((db) => db.prepare(sql).raw().all(parameters)) as (string | number | bigint | null)[][];
    return rows.map((row) => row.map((value) => (value === null ? null : String(value))));
  }

  async execute(sql: string, parameters: readonly Parameter[] = []): Promise<number> {
    if (this.isOpen?.() === false) throw rolledBack();
    return this.file.run((db) => {
      if (parameters.length > 0) return db.prepare(sql).run(parameters).changes;
      // Only `exec` takes several statements in one text.
      return Number(db.exec(sql).prepare('SELECT changes()').pluck().get());
    });
  }

  async begin(): Promise<void> {
    this.isOpen = this.file.begin();
  }

  async commit(): Promise<void> {
    if (!this.isOpen?.()) throw rolledBack();
    this.isOpen = undefined;
    await this.file.commit(this.signal);
  }

  async rollback(): Promise<void> {
    if (this.isOpen) this.file.rollback();
    this.isOpen = undefined;
  }

  /** The lock is an exclusive transaction on an empty file of its own, which the system lets go when the process ends. */
  async lock(name: string): Promise<boolean> {
    return this.file.run(() => {
      const lock = new Sqlite(`${this.file.path}-lobport-${name}`, { timeout: 0 });
      try {
        // The driver's defensive mode would keep the journal, which needs room on the disk.
        lock.unsafeMode(true).exec('PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE');
        this.locks.push(lock);
        return true;
      } catch (error) {
        lock.close();
        if (codeOf(error) === 'SQLITE_BUSY') return false;
        rmSync(lock.name, { force: true });
        throw error;
      }
    });
  }

  async describeTable(table: TableName): Promise<Table | undefined> {
    const facts = this.tableFacts(table);
    return facts && tableOf(facts);
  }

  tableFacts(table: TableName): TableFacts | undefined {
    return this.file.run((db) => tableFacts(db, table));
  }

  async listTables(): Promise<ListedTable[]> {
    return this.file.run(listTables);
  }

  rowWriter(plan: SinkPlan): RowWriter {
    return this.file.run(() => rowWriter(this.file, plan, () => this.isOpen?.() === true));
  }

  async close(): Promise<void> {
    await this.rollback();
    this.file.close();
    for (const lock of this.locks.splice(0)) rmSync(lock.close().name, { force: true });
  }
}
