import { copy, type CopyOptions } from '../../src';
import { sqlite, type TestDatabase } from '../support/databases';
import { scratch } from '../support/scratch';

export async function sqliteWith(sql: string): Promise<TestDatabase> {
  const db = await sqlite.create();
  await db.exec(`PRAGMA synchronous = OFF; ${sql}`);
  return db;
}

/** Each row as its values with commas between. */
export async function lines(db: TestDatabase, sql: string): Promise<string[]> {
  return (await db.rows(sql)).map(String);
}

/** Appends these lines of a CSV to the table `t`, and lets any be rejected. `rejected` has the code of each that is. */
export async function load(db: TestDatabase, csv: readonly string[], options: CopyOptions = {}) {
  const { write, folder } = scratch();
  const settings = { mode: 'append', maxRejects: 1000, rejectDirectory: folder, ...options } as const;
  const report = await copy(write('t.csv', csv.join('\n')), db.url, settings);
  const rejected = report.steps.flatMap(({ targets }) =>
    targets.flatMap(({ rejects }) => rejects.map(({ code }) => code)),
  );
  return { ...report, rejected };
}
