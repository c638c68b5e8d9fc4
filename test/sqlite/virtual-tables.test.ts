import Sqlite from 'better-sqlite3';
import { copy, verify, type Report } from '../../src';
import { copied, refused } from '../copy/support';
import type { TestDatabase } from '../support/databases';
import { lines, load, sqliteWith } from './support';

const warningsOf = ({ findings }: Report) =>
  findings.filter(({ severity }) => severity === 'warning').map(({ code, message }) => `${code} ${message}`);

/** Gives a database what only an application that had its own modules and collations could have made. */
function rewriteSchema({ url }: TestDatabase, statement: string) {
  new Sqlite(url.slice('sqlite:'.length)).unsafeMode().exec(`PRAGMA writable_schema = ON; ${statement}`).close();
}

describe.each(['fts3(body)', 'fts4(body, tokenize=porter)', "fts5(body, tokenize = 'porter')"])('%s', (using) => {
  const table = `CREATE VIRTUAL TABLE t USING ${using}`;
  const filled = `${table}; INSERT INTO t (rowid, body) VALUES (10, 'red fox'), (20, 'red hen')`;
  const search = (db: TestDatabase) => lines(db, "SELECT rowid, body FROM t WHERE t MATCH 'red' ORDER BY 1");

  it.each([
    ['a new table', '', undefined],
    ['an empty one', table, undefined],
    ['an upsert', `${table}; INSERT INTO t (rowid, body) VALUES (20, 'red ant')`, 'upsert'],
  ] as const)('finds the same rows after a copy into %s', async (_, sql, mode) => {
    const [source, target] = [await sqliteWith(filled), await sqliteWith(sql)];
    await copied(source.url, target.url, { mode, verify: true });
    expect(await search(target)).toEqual(['10,red fox', '20,red hen']);
  });
});

it('tells full-text tables apart by their rowids', async () => {
  const numbered = (rowid: number) =>
    sqliteWith(`CREATE VIRTUAL TABLE t USING fts5(body); INSERT INTO t (rowid, body) VALUES (${rowid}, 'a')`);
  expect((await verify((await numbered(10)).url, (await numbered(1)).url, { table: 't' })).equal).toBe(false);
});

it('loads a full-text table from a file, with rowids or without', async () => {
  const db = await sqliteWith('CREATE VIRTUAL TABLE t USING fts5(body)');
  const rows = Array.from({ length: 200 }, (_, at) => `${at === 150 ? 149 : at},word`);
  expect((await load(db, ['rowid,body', ...rows])).rejected).toEqual(['DUPLICATE_KEY']);
  await load(db, ['word'], { header: false });
  await db.exec("INSERT INTO t (t) VALUES ('integrity-check')");
  expect(await lines(db, "SELECT count(*), max(rowid) FROM t('word')")).toEqual(['200,200']);
});

it("keeps the language of FTS4's rows", async () => {
  const source = await sqliteWith(`CREATE VIRTUAL TABLE t USING fts4(body, languageid="lang");
    INSERT INTO t (body, lang) VALUES ('rot', 2)`);
  const target = await sqliteWith('');
  await copied(source.url, target.url);
  expect(await lines(target, "SELECT body FROM t WHERE t MATCH 'rot' AND lang = 2")).toEqual(['rot']);
});

describe.each([
  ['another table', "content='texts', content_rowid='id'"],
  ['no text', "content=''"],
])('a full-text index that has %s', (_, options) => {
  const content = 'CREATE TABLE texts (id INTEGER PRIMARY KEY, body TEXT)';
  const tables = `${content}; CREATE VIRTUAL TABLE notes USING fts5(body, ${options})`;
  const kept = `${tables}; CREATE TRIGGER indexing AFTER INSERT ON texts
    BEGIN INSERT INTO notes (rowid, body) VALUES (NEW.id, NEW.body); END`;
  const filled = `${kept}; INSERT INTO texts VALUES (10, 'red fox'), (20, 'red hen')`;

  it('is filled once, by the triggers of the target', async () => {
    const [source, target] = [await sqliteWith(filled), await sqliteWith(kept)];
    await copied(source.url, target.url, { mode: 'append' });
    await target.exec("INSERT INTO notes (notes, rank) VALUES ('integrity-check', 1)");
    expect(await lines(target, "SELECT rowid FROM notes('red')")).toEqual(['10', '20']);
  });

  it.each([
    ['no such index', ''],
    ['no trigger for it', tables],
  ])('is named as left out where the target has %s', async (_, sql) => {
    const [source, target] = [await sqliteWith(filled), await sqliteWith(sql)];
    expect(warningsOf(await copy(source.url, target.url))).toEqual([expect.stringMatching(/^TABLE_LEFT_OUT .*notes/)]);
    expect(await lines(target, 'SELECT id FROM texts')).toEqual(['10', '20']);
  });

  it('is refused when it is named', async () => {
    const [source, target] = [await sqliteWith(filled), await sqliteWith(kept)];
    expect(await refused(source.url, target.url, { table: 'notes' })).toMatchObject({ code: 'NOT_A_DATA_TABLE' });
  });
});

it('copies a table of content that is named like the storage of its index', async () => {
  const source = await sqliteWith(`CREATE TABLE t_content (body TEXT); INSERT INTO t_content VALUES ('a');
    CREATE VIRTUAL TABLE t USING fts5(body, content=t_content)`);
  const target = await sqliteWith('');
  await copy(source.url, target.url);
  expect(await lines(target, 'SELECT * FROM t_content')).toEqual(['a']);
});

it("refuses to write to a virtual table's storage", async () => {
  const db = await sqliteWith('CREATE VIRTUAL TABLE t USING fts5(body)');
  expect((await load(db, ['id,c0', '1,a'], { table: 't_content' })).error?.code).toBe('NOT_A_DATA_TABLE');
});

describe('an R*Tree', () => {
  const table = 'CREATE VIRTUAL TABLE t USING rtree(id, low, high, +label)';

  it('is copied as one', async () => {
    const [source, target] = [
      await sqliteWith(`${table}; INSERT INTO t VALUES (7, 0.1, 2.3, 'a')`),
      await sqliteWith(''),
    ];
    await copied(source.url, target.url, { verify: true });
    for (const query of ['SELECT * FROM t', 'SELECT hex(data) FROM t_node']) {
      expect(await target.rows(query)).toEqual(await source.rows(query));
    }
  });

  it('refuses what it would store as another number', async () => {
    const db = await sqliteWith(table);
    const rows = ['1,1,2,a', '1,1,2,b', ',1,2,c', '2,,2,d', '3,x,2,e', '4,1,16777217,f', '5,0.1,2,g'];
    expect((await load(db, ['id,low,high,label', ...rows])).rejected).toHaveLength(6);
    expect(await lines(db, 'SELECT * FROM t')).toEqual(['1,1,2,a']);
  });
});

it.each([
  ['a trigger stores', 'CREATE TRIGGER x AFTER UPDATE ON t BEGIN INSERT INTO uses VALUES (NEW.rowid); END'],
  ['a view joins by', 'CREATE VIEW x AS SELECT * FROM uses JOIN t AS a ON a.rowid = uses.id'],
])('keeps the rowids that %s', async (_, sql) => {
  const schema = `CREATE TABLE t (v TEXT); CREATE TABLE uses (id INT); ${sql}`;
  const source = await sqliteWith(`${schema}; INSERT INTO t (rowid, v) VALUES (10, 'a'); INSERT INTO uses VALUES (10)`);
  for (const target of [await sqliteWith(schema), await sqliteWith('')]) {
    await copied(source.url, target.url, { verify: true });
    expect(await lines(target, 'SELECT v FROM uses JOIN t ON t.rowid = uses.id')).toEqual(['a']);
  }
});

it("reads a column with an application's collation, and names the tables that only it can read", async () => {
  const source = await sqliteWith(`CREATE TABLE t (k TEXT PRIMARY KEY COLLATE nocase, v TEXT COLLATE nocase);
    INSERT INTO t VALUES ('a', 'b'); CREATE TABLE sorted (k TEXT PRIMARY KEY COLLATE nocase) WITHOUT ROWID`);
  rewriteSchema(
    source,
    `UPDATE sqlite_schema SET sql = replace(sql, 'nocase', 'localized');
    INSERT INTO sqlite_schema VALUES ('table', 'vectors', 'vectors', 0, 'CREATE VIRTUAL TABLE vectors USING vec0(v)')`,
  );
  const target = await sqliteWith('');
  expect(warningsOf(await copy(source.url, target.url, { verify: true }))).toEqual([
    expect.stringMatching(/^TABLE_LEFT_OUT .*sorted/),
    expect.stringMatching(/^TABLE_LEFT_OUT .*vectors.*no such module: vec0/),
  ]);
  expect(await lines(target, 'SELECT * FROM t')).toEqual(['a,b']);

  const failure = await refused(source.url, target.url, { query: 'SELECT v FROM t', table: 'q' });
  expect(failure.remedy).toContain('COLLATE BINARY');
  await copied(source.url, target.url, { query: 'SELECT v COLLATE BINARY AS v FROM t', table: 'q' });
});
