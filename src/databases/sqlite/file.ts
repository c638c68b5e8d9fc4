import { existsSync, rmSync } from 'node:fs';
import Sqlite from 'better-sqlite3';
import { LobportError, codeOf, isDiskFull, messageOf } from '../../errors';
import { DatabaseError, type Condition } from '../contract';
import { refusedRow } from '../problems';
import { sha256 } from '../witness';
import { addExactCasts } from './exact-cast';

/** Large values take a quarter of the system calls that they do with the default of 4 KB. */
const NEW_FILE_PAGE_BYTES = 16_384;
/** Waiting blocks the thread, and no signal ends it, so it is kept short and left to the engine to repeat. */
const BUSY_WAIT_MS = 2000;

/** An R*Tree and the guard against conflict clauses tell a duplicate only in their words. */
const DUPLICATE = /^\w+(_(UNIQUE|PRIMARYKEY|ROWID) | UNIQUE constraint failed)/;

const CONDITIONS: readonly [RegExp, Condition][] = [
  [/^SQLITE_(CONSTRAINT|MISMATCH|TOOBIG)/, 'bad-row'],
  [/^SQLITE_ERROR no such (table|view|index|trigger)/, 'no-such-table'],
  [/^SQLITE_ERROR .* already exists/, 'already-exists'],
  [/^SQLITE_ERROR .*(within|inside) a transaction/, 'refuses-transaction'],
];

export type Encoding = 'UTF-8' | 'UTF-16le' | 'UTF-16be';

/** By run and path. */
const shared = new Map<string, SqliteFile>();

/** A connection to a database file. */
export class SqliteFile {
  readonly db: Sqlite.Database;
  private readonly isNew: boolean;
  private users = 1;
  private transaction?: { members: number; waiting: ((error?: LobportError) => void)[] };

  private constructor(
    readonly path: string,
    private readonly key?: string,
  ) {
    const exists = existsSync(path);
    this.isNew = !exists && key !== undefined;
    const db = guarded(path, () => new Sqlite(exists || this.isNew ? path : ':memory:', { timeout: BUSY_WAIT_MS }));
    // Users' SQL runs without the driver's defensive mode, as on a plain connection. Integers come back as bigint.
    this.db = db.unsafeMode(true).defaultSafeIntegers(true);
    addExactCasts(db);
    db.function('lobport_sha256', (text: unknown) => (text === null ? null : sha256(text as string)));
    if (this.isNew) db.pragma(`page_size = ${NEW_FILE_PAGE_BYTES}`);
  }

  /** For reading. A file that does not exist is an empty database that is never stored. */
  static open(path: string): SqliteFile {
    return new SqliteFile(path);
  }

  /** For writing. A second connection would wait on the first one's locks, so a run's writers share one, and its transaction. */
  static share(path: string, run: number): SqliteFile {
    const key = `${run} ${path}`;
    const open = shared.get(key);
    if (open) open.users++;
    else shared.set(key, new SqliteFile(path, key));
    return shared.get(key) as SqliteFile;
  }

  get encoding(): Encoding {
    return this.run((db) => db.pragma('encoding', { simple: true }) as Encoding);
  }

  /** Runs driver calls, turning what they throw into lobport's errors. */
  run<T>(work: (db: Sqlite.Database) => T): T {
    return guarded(this.path, () => work(this.db));
  }

  /** Joins the transaction, starting it if need be. The result tells later whether it is still the one that is open. */
  begin(): () => boolean {
    if (!this.transaction) {
      // In a file with a write-ahead log, the driver's default would let a power cut undo a commit.
      this.run((db) => db.exec('PRAGMA synchronous = FULL; BEGIN IMMEDIATE'));
      this.transaction = { members: 0, waiting: [] };
    }
    const { transaction } = this;
    transaction.members++;
    return () => this.transaction === transaction && this.db.inTransaction;
  }

  /** Commits once every member has asked to. */
  commit(signal: AbortSignal): Promise<void> {
    const { members, waiting } = this.transaction as NonNullable<SqliteFile['transaction']>;
    const done = new Promise<void>((resolve, reject) => waiting.push((error) => (error ? reject(error) : resolve())));
    if (waiting.length < members) {
      const giveUp = (): void => this.rollback();
      signal.addEventListener('abort', giveUp);
      if (signal.aborted) giveUp();
      return done.finally(() => signal.removeEventListener('abort', giveUp));
    }
    try {
      this.run((db) => db.exec('COMMIT'));
      this.end();
    } catch (error) {
      this.rollback(error as LobportError);
    }
    return done;
  }

  rollback(reason = rolledBack()): void {
    if (this.db.inTransaction) this.db.exec('ROLLBACK');
    this.end(reason);
  }

  /** A file that this run made and left empty is removed with its last user. */
  close(): void {
    if (--this.users > 0) return;
    const isUnused = this.isNew && this.isEmpty();
    this.db.close();
    if (this.key) shared.delete(this.key);
    if (isUnused) rmSync(this.path, { force: true });
  }

  private isEmpty(): boolean {
    try {
      return this.db.prepare('SELECT 1 FROM sqlite_schema').get() === undefined;
    } catch {
      // Another process has it locked, and so has a use for it.
      return false;
    }
  }

  private end(error?: LobportError): void {
    const waiting = this.transaction?.waiting ?? [];
    this.transaction = undefined;
    for (const settle of waiting) settle(error);
  }
}

export function rolledBack(): LobportError {
  const message = 'SQLite rolled the whole transaction back.';
  return new DatabaseError({ code: 'DATABASE_ERROR', message, remedy: "Check the table's triggers and the disk." }, {});
}

function guarded<T>(path: string, work: () => T): T {
  try {
    return work();
  } catch (cause) {
    const vendorCode = codeOf(cause);
    if (cause instanceof LobportError || (vendorCode && !vendorCode.startsWith('SQLITE_'))) throw cause;
    const message = `SQLite says: ${messageOf(cause)} (${path}).`;
    const condition = CONDITIONS.find(([pattern]) => pattern.test(`${vendorCode} ${messageOf(cause)}`))?.[1];
    const isBusy = vendorCode?.startsWith('SQLITE_BUSY');
    const problem =
      condition === 'bad-row'
        ? refusedRow(`SQLite says: ${messageOf(cause)}.`, DUPLICATE.test(`${vendorCode} ${messageOf(cause)}`))
        : isDiskFull(cause)
          ? { code: 'DISK_FULL', message, remedy: 'Free some space, and run again.' }
          : {
              code: 'DATABASE_ERROR',
              message,
              remedy: isBusy
                ? 'Wait for the other writer to finish.'
                : vendorCode === 'SQLITE_ERROR_MISSING_COLLSEQ'
                  ? 'Only the application has that collation. In a query, put COLLATE BINARY after the column.'
                  : 'Check the SQL, the file and its disk.',
            };
    throw new DatabaseError(problem, { cause, condition, vendorCode, retry: isBusy ? 'transient' : undefined });
  }
}
