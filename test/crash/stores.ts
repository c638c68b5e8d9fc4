// The sources and targets of the crash trials, written and read without lobport.
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import Sqlite from 'better-sqlite3';
import { parse } from 'csv-parse/sync';
import pg from 'pg';

export type Kind = 'file' | 'sqlite' | 'postgres';
export type Row = [id: number, note: string | null, body: Buffer | null];

export function fingerprint([id, note, body]: Row) {
  return JSON.stringify([Number(id), note, body && createHash('sha256').update(body).digest('hex')]);
}

export async function query(url: string, sql: string, values: unknown[] = []): Promise<unknown[][]> {
  if (url.startsWith('sqlite:')) {
    const db = new Sqlite(url.slice('sqlite:'.length));
    try {
      const statement = db.pragma('synchronous = off') && db.prepare(sql.replace(/\$\d+/g, '?'));
      return statement.reader ? (statement.raw().all(values) as unknown[][]) : (statement.run(values), []);
    } finally {
      db.close();
    }
  }
  const client = new pg.Client({ connectionString: url });
  await client.connect();
  try {
    return (await client.query({ text: sql, values, rowMode: 'array' })).rows;
  } finally {
    await client.end();
  }
}

export async function writeRows(place: string, rows: Row[]) {
  if (place.endsWith('.csv')) {
    const lines = rows.map(([id, note, body], number) => {
      if (body) fs.writeFileSync(path.join(path.dirname(place), `${number}.bin`), body);
      return `${id},${note === null ? '' : `"${note}"`},${body ? `${number}.bin` : ''}\n`;
    });
    return fs.writeFileSync(place, lines.join(''));
  }
  await createTable(place, 'given', rows, '');
}

export async function createTable(url: string, table: string, rows: Row[], key = 'PRIMARY KEY') {
  const blob = url.startsWith('sqlite:') ? 'BLOB' : 'bytea';
  await query(url, `CREATE TABLE ${table} (id INTEGER ${key}, note TEXT, body ${blob})`);
  const markers = rows.map((_, row) => `($${3 * row + 1}, $${3 * row + 2}, $${3 * row + 3})`);
  await query(url, `INSERT INTO ${table} VALUES ${markers.join(', ')}`, rows.flat());
}

/** Hidden ones too, by their paths within the folder. */
export function filesIn(folder: string) {
  return fs
    .readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => path.relative(folder, path.join(entry.parentPath, entry.name)));
}

/** With the files that they consist of. */
export async function readRows(place: string, fromLine = 1): Promise<{ rows: Row[]; files: string[] }> {
  if (!place.endsWith('.csv')) {
    const rows = (await query(place, 'SELECT id, note, body FROM loaded')) as Row[];
    return { rows, files: place.startsWith('sqlite:') ? [place.slice('sqlite:'.length)] : [] };
  }
  const files = [place];
  const records = parse(fs.readFileSync(place), {
    from: fromLine,
    cast: (value, { quoting }) => (value === '' && !quoting ? null : value),
  }) as (string | null)[][];
  const rows = records.map(([id, note, name]): Row => {
    if (name !== null) files.push(path.join(path.dirname(place), name));
    return [Number(id), note, name === null ? null : fs.readFileSync(files[files.length - 1])];
  });
  return { rows, files };
}

export async function countMarks(place: string) {
  if (place.endsWith('.csv'))
    return fs.readdirSync(path.dirname(place)).filter((name) => name.endsWith('.done')).length;
  return query(place, 'SELECT * FROM lobport_log').then(
    (rows) => rows.length,
    (error: Error) => (/no such table|does not exist/.test(error.message) ? 0 : Promise.reject(error)),
  );
}

export function compare(what: string, found: Row[], expected: Row[]) {
  const surplus = new Map<string, number>();
  for (const row of found.map(fingerprint)) surplus.set(row, (surplus.get(row) ?? 0) + 1);
  for (const row of expected.map(fingerprint)) surplus.set(row, (surplus.get(row) ?? 0) - 1);
  const total = (sign: number) => [...surplus.values()].reduce((sum, count) => sum + Math.max(0, sign * count), 0);
  return total(1) + total(-1) === 0 ? [] : [`${what} rows: ${total(-1)} lost, ${total(1)} doubled or changed`];
}
