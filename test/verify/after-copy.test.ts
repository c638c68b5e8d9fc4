import { copy, defineSchema, verify, type CopyOptions } from '../../src';
import { lines, load, sqliteWith } from '../sqlite/support';
import { describeEachDatabase, describeOn, postgres } from '../support/databases';
import { rowsOf } from '../support/jobs';

describeEachDatabase((kind) => {
  it('finds an upsert equal whose source repeats a key', async () => {
    const db = await kind.create();
    await db.exec("CREATE TABLE t (id integer PRIMARY KEY, v text); INSERT INTO t VALUES (9, 'other')");
    const report = await load(db, ['id,v', '1,a', '2,x', '1,b', '2,y', '1,a'], { mode: 'upsert', verify: true });
    expect(await lines(db, 'SELECT * FROM t ORDER BY id')).toEqual(['1,a', '2,y', '9,other']);
    expect(report).toMatchObject({ exitCode: 0, verifications: [{ equal: true, matching: 2, extra: 1 }] });
  });
});

it.each([
  [['1a', '1b'], ['1b', '2x'], { equal: true, matching: 1, extra: 1 }],
  [['1a', '1b'], ['1a'], { equal: false, different: 1 }],
  [['1a'], ['1a', '1z'], { equal: false, different: 1 }],
  [['1a'], ['1z', '1a'], { equal: false, different: 1 }],
  [['1a', '1b', '2c'], ['2c'], { equal: false, matching: 1, missing: 1 }],
])('compares the upserted rows %j with %j', async (source, target, expected) => {
  const side = (rows: string[]) =>
    rowsOf(
      defineSchema('id CHAR(1), v CHAR(1)'),
      rows.map(([id, v]) => ({ id, v })),
    );
  expect(await verify(side(source), side(target), { key: ['id'], subset: true, upserted: true })).toMatchObject(
    expected,
  );
});

it.each([
  ['append', 'loses a row that was there', '(9)', 'DELETE FROM t WHERE id = 9'],
  ['append', 'takes an old row for the new one', '(1)', 'DELETE FROM t WHERE rowid = NEW.rowid'],
  ['append', 'gains a row from nowhere', undefined, 'INSERT INTO t VALUES (5)'],
  ['upsert', 'loses rows that were there', '(8), (9)', 'DELETE FROM t WHERE id > 1'],
] as const)('finds an %s wrong where the table %s', async (mode, _, rows, statement) => {
  const db = await sqliteWith(`CREATE TABLE t (id INT); ${rows ? `INSERT INTO t VALUES ${rows};` : ''}
    CREATE TRIGGER odd AFTER INSERT ON t BEGIN ${statement}; END`);
  const report = await load(db, ['id', '1'], { mode, key: ['id'], verify: true });
  expect(report).toMatchObject({ exitCode: 12, verifications: [{ equal: false }] });
});

describeOn(postgres, (kind) => {
  it('compares arrays and ranges of zoned times by instant', async () => {
    const [source, target] = [await kind.create(), await kind.create()];
    for (const [db, zone] of [
      [source, 'Asia/Kathmandu'],
      [target, 'America/St_Johns'],
    ] as const) {
      await db.exec(`ALTER DATABASE ${new URL(db.url).pathname.slice(1)} SET TimeZone = '${zone}'`);
    }
    await source.exec(`CREATE TABLE t (r tstzrange, a timestamptz(3)[], rs tstzrange[]);
      INSERT INTO t VALUES ('[2024-01-01 00:00Z,)', '{2024-06-01 12:00:00.5Z,0044-03-15 12:00Z BC,infinity}',
        ARRAY[tstzrange('1800-01-01 00:00Z', '2024-01-01 00:00Z')])`);
    expect((await copy(source.url, target.url, { verify: true })).exitCode).toBe(0);
    expect(await target.rows('SELECT * FROM t')).toEqual(await source.rows('SELECT * FROM t'));
    await target.exec("UPDATE t SET a[1] = a[1] + '1 ms'");
    expect((await verify(source.url, target.url, { table: 't' })).equal).toBe(false);
  });
});

describe('a copy into a table with triggers, when no comparison is asked for', () => {
  const copyInto = async (trigger: string, options: CopyOptions = {}) => {
    const source = await sqliteWith("CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'a')");
    const target = await sqliteWith(`CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT); INSERT INTO t VALUES (7, 'old');
      CREATE TRIGGER odd AFTER INSERT ON t WHEN NEW.id = 1 BEGIN ${trigger}; END`);
    return copy(source.url, target.url, { mode: 'append', ...options });
  };

  it.each(["UPDATE t SET v = 'A' WHERE id = 1", "INSERT INTO t VALUES (2, 'more')"])(
    'warns after %s',
    async (trigger) => {
      expect(await copyInto(trigger)).toMatchObject({ exitCode: 4, findings: [{ code: 'TRIGGERS_CHANGED_ROWS' }] });
      expect((await copyInto(trigger, { verify: false })).exitCode).toBe(0);
    },
  );

  it('says nothing where they leave the rows alone', async () => {
    expect(await copyInto('SELECT 1')).toMatchObject({ exitCode: 0, findings: [] });
  });
});

describeOn(postgres, (kind) => {
  it('calls a copy that is stopped while it is planned interrupted', async () => {
    const [source, target] = [await sqliteWith('CREATE TABLE t (id INT)'), await kind.create()];
    expect((await copy(source.url, target.url, { signal: AbortSignal.abort() })).error?.code).toBe('INTERRUPTED');
  });
});
