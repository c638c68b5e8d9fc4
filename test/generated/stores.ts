// The databases that scenarios are played in, reached through their own drivers and emptied between seeds.
import fs from 'node:fs';
import Sqlite from 'better-sqlite3';
import pg from 'pg';

/** Each value as the database prints it, with bytes in PostgreSQL's form, `\x00ff`. */
export type Row = readonly (string | null)[];

export interface Store {
  /** What the copy is given. */
  readonly url: string;
  /** Runs statements as the user that the copy connects as. */
  run(statements: readonly string[]): Promise<void>;
  /** Sees every row, whatever the policies say. */
  rows(query: string): Promise<Row[]>;
  empty(): Promise<void>;
  close(): Promise<void>;
}

export function sqliteStore(file: string): Store {
  // A connection that outlived a copy would check a full-text index against its own stale cache, and call it corrupt.
  const using = <T>(work: (db: Sqlite.Database) => T): T => {
    const db = new Sqlite(file).defaultSafeIntegers(true).exec('PRAGMA synchronous = OFF');
    try {
      return work(db);
    } finally {
      db.close();
    }
  };
  const print = (cell: unknown): string | null =>
    cell === null ? null : Buffer.isBuffer(cell) ? `\\x${cell.toString('hex')}` : String(cell);
  const empty = (): Promise<void> => fs.promises.rm(file, { force: true });
  return {
    url: `sqlite:${file}`,
    run: async (statements) => void using((db) => db.exec(statements.join(';\n'))),
    rows: async (query) => using((db) => db.prepare<[], unknown[]>(query).raw().all()).map((row) => row.map(print)),
    empty,
    close: empty,
  };
}

async function connect(url: string): Promise<pg.Client> {
  const types = { getTypeParser: () => String };
  const client = new pg.Client({ connectionString: url, types, options: '-c TimeZone=UTC' });
  await client.connect();
  return client;
}

/** Makes a database and a role of that name. The role owns the database and is no superuser, so policies bind it. */
export async function postgresStore(server: string, name: string): Promise<Store> {
  const admin = await connect(server);
  await admin.query(`CREATE ROLE ${name} LOGIN PASSWORD '${name}'`);
  await admin.query(`CREATE DATABASE ${name} OWNER ${name}`);
  const address = Object.assign(new URL(server), { pathname: name });
  const client = await connect(address.href);
  return {
    url: Object.assign(address, { username: name, password: name }).href,
    run: async (statements) => void (await client.query([`SET LOCAL ROLE ${name}`, ...statements].join(';\n'))),
    rows: async (text) => (await client.query({ text, rowMode: 'array' })).rows,
    empty: async () => void (await client.query(`DROP OWNED BY ${name} CASCADE`)),
    async close() {
      await client.end();
      await admin.query(`DROP DATABASE ${name}`);
      await admin.query(`DROP ROLE ${name}`);
      await admin.end();
    },
  };
}
