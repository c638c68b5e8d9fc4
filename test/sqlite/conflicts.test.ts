import { Update, copy, defineSchema, from } from '../../src';
import { copied, refused } from '../copy/support';
import { rowsOf, run } from '../support/jobs';
import { lines, load, sqliteWith } from './support';

const TAGGING = `CREATE TABLE tags (tag TEXT PRIMARY KEY);
  CREATE TRIGGER tagging AFTER INSERT ON t BEGIN INSERT OR IGNORE INTO tags VALUES (NEW.tag); END;
  CREATE TRIGGER retagging AFTER UPDATE ON t BEGIN INSERT OR REPLACE INTO tags VALUES (NEW.tag); END`;

describe.each(['REPLACE', 'IGNORE', 'FAIL', 'ROLLBACK'])('ON CONFLICT %s', (action) => {
  const clause = `ON CONFLICT ${action}`;

  it.each([
    ['append', ['1,a,x', '2,b,x', '4,d,x'], 3],
    ['upsert', ['1,a,y', '2,b,x', '4,d,x'], 2],
  ] as const)('costs no other row in an %s, and leaves the clauses of triggers in force', async (mode, rows, bad) => {
    const db = await sqliteWith(`
      CREATE TABLE t (id INTEGER PRIMARY KEY ${clause}, email TEXT, tag TEXT, UNIQUE (email COLLATE NOCASE) ${clause});
      ${TAGGING}; INSERT INTO t VALUES (1, 'a', 'x'), (2, 'b', 'x')`);
    const { rejected } = await load(db, ['id,email,tag', '3,A,x', '2,a,x', '1,a,y', '4,d,x'], { mode });
    expect(await lines(db, 'SELECT * FROM t ORDER BY id')).toEqual(rows);
    expect(rejected).toEqual(Array(bad).fill('DUPLICATE_KEY'));
  });

  it('refuses the one row of many that repeats a key or makes a NULL', async () => {
    const db = await sqliteWith(`CREATE TABLE t (k INT, v INT, w AS (nullif(v, 7)) NOT NULL ${clause},
      PRIMARY KEY (k) ${clause}) WITHOUT ROWID`);
    const rows = Array.from({ length: 200 }, (_, v) => `${v === 150 ? 149 : v},${v}`);
    expect((await load(db, ['k,v', ...rows])).rejected).toEqual(['ROW_REFUSED', 'DUPLICATE_KEY']);
    expect(await lines(db, 'SELECT count(*), sum(k <> v) FROM t')).toEqual(['198,0']);
  });
});

it.each([
  ['UPDATE t SET email = :email WHERE id = :id', ['1,a', '2,b']],
  ['INSERT INTO t VALUES (:id, :email) ON CONFLICT (email) DO UPDATE SET id = 3', ['3,a', '2,b']],
])('lets a row replace another only where the statement says so: %s', async (statement, rows) => {
  const db = await sqliteWith(`CREATE TABLE t (id INT, email TEXT UNIQUE ON CONFLICT REPLACE);
    INSERT INTO t VALUES (1, 'a'), (2, 'b')`);
  const source = rowsOf(defineSchema('id INTEGER, email VARCHAR(9)'), [{ id: 2, email: 'a' }]);
  await run(from(source).to(Update({ database: db.url, statements: [statement] })), { maxRejects: 1 });
  expect(await lines(db, 'SELECT * FROM t')).toEqual(rows);
});

it.each(['append', 'upsert'] as const)('leaves no trace of a row that a trigger fails in an %s', async (mode) => {
  const db = await sqliteWith(`CREATE TABLE t (id INTEGER PRIMARY KEY, tag TEXT); ${TAGGING};
    CREATE TRIGGER strict AFTER INSERT ON t WHEN NEW.id = 2 BEGIN SELECT RAISE(FAIL, 'no'); END`);
  expect((await load(db, ['id,tag', '1,x', '2,y', '3,x'], { mode })).rejected).toEqual(['ROW_REFUSED']);
  expect(await lines(db, 'SELECT id FROM t UNION ALL SELECT tag FROM tags')).toEqual(['1', '3', 'x']);
});

it('does not insert the row of an upsert whose UPDATE a trigger passes over', async () => {
  const db = await sqliteWith(`CREATE TABLE t (id INT, v TEXT); INSERT INTO t VALUES (1, 'old');
    CREATE TRIGGER frozen BEFORE UPDATE ON t BEGIN SELECT RAISE(IGNORE); END`);
  const { exitCode, findings } = await load(db, ['id,v', '1,new'], { mode: 'upsert', key: ['id'] });
  expect([exitCode, await lines(db, 'SELECT * FROM t')]).toEqual([4, ['1,old']]);
  expect(findings).toContainEqual(expect.objectContaining({ code: 'ROWS_DIVERTED' }));
});

describe('a view as the target', () => {
  const VIEW = `CREATE TABLE base (id INT, v TEXT); INSERT INTO base VALUES (1, 'old'); CREATE VIEW t AS SELECT * FROM base;
    CREATE TRIGGER adding INSTEAD OF INSERT ON t WHEN NEW.id > 0 BEGIN INSERT INTO base VALUES (NEW.id, NEW.v); END;
    CREATE TRIGGER changing INSTEAD OF UPDATE ON t BEGIN UPDATE base SET v = NEW.v WHERE id = OLD.id; END`;

  it('takes an upsert', async () => {
    const db = await sqliteWith(VIEW);
    const { exitCode } = await load(db, ['id,v', '1,new', '2,two'], { mode: 'upsert', key: ['id'] });
    expect([exitCode, await lines(db, 'SELECT * FROM base')]).toEqual([0, ['1,new', '2,two']]);
  });

  it('warns of a row that its trigger drops', async () => {
    expect((await load(await sqliteWith(VIEW), ['id,v', '0,zero'])).exitCode).toBe(4);
  });
});

it.each([
  ['NOCASE', 'A', 'B'],
  ['RTRIM', 'a ', 'b '],
])('takes the spelling of a key under %s, and never merges two rows of the source', async (collation, a, b) => {
  const db = await sqliteWith(
    `CREATE TABLE t (k TEXT PRIMARY KEY COLLATE ${collation}, v INT); INSERT INTO t VALUES ('a', 0)`,
  );
  const { rejected } = await load(db, ['k,v', `"${a}",1`, 'b,2', 'b,3', `"${b}",4`], { mode: 'upsert' });
  expect(await lines(db, 'SELECT * FROM t ORDER BY v')).toEqual([`${a},1`, 'b,3']);
  expect(rejected).toEqual(['DUPLICATE_KEY']);
});

describe('replace', () => {
  it('refuses a table whose trigger would delete the rows of another', async () => {
    const db = await sqliteWith(`CREATE TABLE t (id INT); CREATE TABLE [line items] (id INT);
      INSERT INTO t VALUES (1); INSERT INTO [line items] VALUES (1);
      CREATE TRIGGER cascading AFTER DELETE ON t BEGIN DELETE FROM [line items] WHERE id = OLD.id; END`);
    expect((await load(db, ['id', '1'], { mode: 'replace' })).error?.code).toBe('DELETE_WOULD_CASCADE');
    expect(await lines(db, 'SELECT * FROM [line items]')).toEqual(['1']);
  });

  it('leaves a table that triggers write to as the source has it', async () => {
    const schema = `CREATE TABLE audit (id INT); CREATE TABLE users (id INT);
      CREATE TRIGGER auditing AFTER INSERT ON users BEGIN INSERT INTO audit VALUES (NEW.id); END`;
    const [source, target] = [await sqliteWith(`${schema}; INSERT INTO users VALUES (1)`), await sqliteWith(schema)];
    await copied(source.url, target.url, { mode: 'replace' });
    expect(await lines(target, 'SELECT * FROM audit')).toEqual(['1']);
  });
});

it('never numbers a row whose key is NULL', async () => {
  const source = await sqliteWith('CREATE TABLE t (id INTEGER PRIMARY KEY DESC); INSERT INTO t VALUES (NULL), (5)');
  const [fresh, numbering] = [await sqliteWith(''), await sqliteWith('CREATE TABLE t (id INTEGER PRIMARY KEY)')];
  await copied(source.url, fresh.url);
  expect(await lines(fresh, 'SELECT quote(id) FROM t')).toEqual(['NULL', '5']);
  expect(await refused(source.url, numbering.url)).toMatchObject({ code: 'NULL_NOT_ALLOWED' });
});

it.each(['new', 'existing'])('does not issue the numbers of deleted rows again in a %s table', async (kind) => {
  const table = 'CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT)';
  const source = await sqliteWith(`${table}; INSERT INTO t VALUES (1), (9); DELETE FROM t WHERE id = 9`);
  const target = await sqliteWith(kind === 'new' ? '' : table);
  expect((await copy(source.url, target.url)).exitCode).toBe(0);
  await target.exec('INSERT INTO t VALUES (NULL)');
  expect(await lines(target, 'SELECT * FROM t')).toEqual(['1', '10']);
});
