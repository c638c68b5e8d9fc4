// Real databases, looked at through their own drivers and never through lobport.
import { randomBytes } from 'node:crypto';
import Sqlite from 'better-sqlite3';
import pg from 'pg';
import { scratch } from './scratch';

/** Integers and decimals come back as text, bytes as a Buffer. */
export type Cell = string | Buffer | null;

export interface TestDatabase {
  readonly url: string;
  /** One or more statements. */
  exec(sql: string): Promise<void>;
  rows(sql: string): Promise<Cell[][]>;
  tables(): Promise<string[]>;
}

export interface DatabaseKind {
  readonly name: string;
  readonly available: boolean;
  /** Its names for the types that the tests' own CREATE TABLE statements need. */
  readonly types: { readonly blob: string; readonly clob: string };
  /** A new, empty database, which lasts until the test file ends. */
  create(): Promise<TestDatabase>;
}

const cleanups: (() => unknown)[] = [];

afterAll(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

export function openSqlite(path: string): TestDatabase {
  const using = <T>(work: (db: Sqlite.Database) => T) => {
    const db = new Sqlite(path).defaultSafeIntegers(true);
    try {
      return work(db);
    } finally {
      db.close();
    }
  };
  const rows = async (sql: string) =>
    using((db) => db.prepare(sql).raw().all() as unknown[][]).map((row) =>
      Array.from(row, (cell) => (cell === null || Buffer.isBuffer(cell) ? cell : String(cell))),
    );
  return {
    url: `sqlite:${path}`,
    exec: async (sql) => void using((db) => db.exec(sql)),
    rows: async (sql) => Array.from(await rows(sql)),
    tables: async () =>
      Array.from(await rows("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY 1"), String),
  };
}

export const sqlite: DatabaseKind = {
  name: 'sqlite',
  available: true,
  types: { blob: 'BLOB', clob: 'TEXT' },
  create: async () => openSqlite(scratch().at('test.db')),
};

const BYTEA = 17;
const AS_TEXT = { getTypeParser: (type: number) => (type === BYTEA ? pg.types.getTypeParser(BYTEA) : String) };

async function queryOnce(url: string, text: string) {
  const client = new pg.Client({ connectionString: url, types: AS_TEXT as never, options: '-c TimeZone=UTC' });
  await client.connect();
  try {
    return (await client.query({ text, rowMode: 'array' })).rows as Cell[][];
  } finally {
    await client.end();
  }
}

export function openPostgres(url: string): TestDatabase {
  const rows = (sql: string) => queryOnce(url, sql);
  return {
    url,
    exec: async (sql) => void (await rows(sql)),
    rows,
    tables: async () =>
      (await rows("SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1")).map(String),
  };
}

export const postgres: DatabaseKind = {
  name: 'postgres',
  available: Boolean(process.env.LOBPORT_TEST_POSTGRES),
  types: { blob: 'bytea', clob: 'text' },
  async create() {
    const server = process.env.LOBPORT_TEST_POSTGRES as string;
    const name = `lobport_test_${randomBytes(6).toString('hex')}`;
    await queryOnce(server, `CREATE DATABASE ${name}`);
    cleanups.push(async () => {
      // PostgreSQL 12 has no DROP DATABASE ... WITH (FORCE).
      await queryOnce(server, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '${name}'`);
      await queryOnce(server, `DROP DATABASE ${name}`);
    });
    return openPostgres(Object.assign(new URL(server), { pathname: name }).href);
  },
};

/** A group of tests on one kind of database, skipped where that is not to be had. */
export function describeOn(kind: DatabaseKind, tests: (kind: DatabaseKind) => void) {
  (kind.available ? describe : describe.skip)(kind.name, () => tests(kind));
}

export function describeEachDatabase(tests: (kind: DatabaseKind) => void) {
  for (const kind of [sqlite, postgres]) describeOn(kind, tests);
}
