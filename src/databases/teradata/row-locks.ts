// Teradata locks each row that is written, and aborts a transaction that holds about 25,000 such locks on one AMP (one
// of the units that share a table's rows). A transaction that has locked the whole table takes no more of them.
import { DatabaseError } from '../contract';
import type { Connection } from './connection';
import type { Lessons } from './lessons';

/** Half of the limit, since rows do not spread evenly, and a unique secondary index takes locks too. */
const SAFE_LOCKS_PER_AMP = 12_500;

/** Counts a session's row locks, and locks the tables instead once a transaction grows large. */
export class RowLocks {
  private safeCount: number | undefined;
  private count = 0;
  private hasLockedTables = false;
  private isConcurrent = false;

  constructor(
    private readonly connection: Connection,
    private readonly lessons: Lessons,
  ) {}

  /** With `isConcurrent`, other instances of the step write to the same tables. */
  beginTransaction(isConcurrent: boolean): void {
    this.count = 0;
    this.hasLockedTables = false;
    this.isConcurrent = isConcurrent;
  }

  /** Call this before a request that may lock `count` rows in `tables`, which are given as SQL. */
  async makeRoom(count: number, tables: readonly string[]): Promise<void> {
    if (this.hasLockedTables) return;
    this.safeCount ??= SAFE_LOCKS_PER_AMP * (Number(await this.connection.call('ask', '{fn teradata_amp_count}')) || 1);
    this.count += count;
    if (this.count <= this.safeCount && !this.lessons.hasFewRowLocks) return;
    if (this.isConcurrent) {
      const message = `So large a transaction must lock ${tables.join(', ')}, which other instances are writing to.`;
      const problem = { code: 'DATABASE_ERROR', message, remedy: 'Use one instance, or a lower commitRows.' };
      throw new DatabaseError(problem, { retry: 'contention' });
    }
    for (const table of tables) await this.connection.rows(`LOCKING TABLE ${table} FOR WRITE`);
    this.hasLockedTables = true;
  }
}
