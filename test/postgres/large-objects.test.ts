import { createHash } from 'node:crypto';
import fs from 'node:fs';
import pg from 'pg';
import { Export, Inserter, Load, Selector, Update, castLobs, copy, defineSchema, from, verify } from '../../src';
import { copied, refused } from '../copy/support';
import { describeOn, postgres, sqlite, type TestDatabase } from '../support/databases';
import { attempt, collect, rowsOf, run } from '../support/jobs';
import { scratch, seededBytes } from '../support/scratch';

const PIECE = 896 * 1024;
const DOC = 'CREATE TABLE doc (id int PRIMARY KEY, body oid)';
const md5 = (bytes: Buffer | string) => createHash('md5').update(bytes).digest('hex');
/** SQL for an object of that many bytes, no two stretches of which are alike. */
const objectOf = (size: string | number, seed = "'x'") =>
  `lo_from_bytea(0, substr((SELECT coalesce(string_agg(sha512((n || ${seed})::bytea), ''), '') FROM generate_series(0, ${size} / 64) n), 1, ${size}))`;
const contents = (db: TestDatabase) => db.rows('SELECT id, md5(lo_get(body)) FROM doc ORDER BY id');
const texts = async (db: TestDatabase) =>
  (await db.rows("SELECT id || ' ' || convert_from(lo_get(body), 'UTF8') FROM doc ORDER BY id")).flat();
const objectCount = async (db: TestDatabase) =>
  Number((await db.rows('SELECT count(*) FROM pg_largeobject_metadata'))[0][0]);
const docs = (...rows: [number, string | null][]) =>
  rowsOf(
    defineSchema('id INTEGER, body BLOB'),
    rows.map(([id, body]) => ({ id, body: body === null ? null : Buffer.from(body) })),
  );

async function database(sql = '') {
  const db = await postgres.create();
  await db.exec(sql);
  return db;
}

describeOn(postgres, () => {
  describe('a column that names large objects', () => {
    let source: TestDatabase;
    beforeAll(async () => {
      const sizes = [0, 1, 60_000, PIECE - 1, PIECE, PIECE + 1, 7, 2 * PIECE, 5_000_000, 9];
      source = await database(`${DOC}; INSERT INTO doc VALUES (0, NULL);
        INSERT INTO doc SELECT id, ${objectOf('size', 'id::text')} FROM unnest('{${sizes}}'::int[]) WITH ORDINALITY s (size, id)`);
    });

    it('stays one in PostgreSQL, and `verify` compares the content', async () => {
      const target = await database();
      await copied(source.url, target.url, { verify: true });
      expect(await contents(target)).toEqual(await contents(source));
      expect(await objectCount(target)).toBe(10);
      await target.exec(`SELECT lo_put(body, 4999999, 'z') FROM doc WHERE id = 9`);
      expect(await verify(source.url, target.url, { table: 'doc' })).toMatchObject({ equal: false, different: 1 });
    });

    it('goes to bytea and back', async () => {
      const [middle, end] = [await database('CREATE TABLE doc (id int PRIMARY KEY, body bytea)'), await database()];
      await copied(source.url, middle.url);
      expect(await middle.rows('SELECT id, md5(body) FROM doc ORDER BY id')).toEqual(await contents(source));
      await copied(middle.url, end.url, { largeObjects: true });
      expect(await contents(end)).toEqual(await contents(source));
    });

    it('goes through SQLite, an export and a folder', async () => {
      const [lite, target, work] = [await sqlite.create(), await database(DOC), scratch()];
      await copied(source.url, lite.url);
      await copied(lite.url, target.url);
      expect(await contents(target)).toEqual(await contents(source));

      await copied(source.url, work.at('doc.csv'), { table: 'doc' });
      await target.exec('DROP TABLE doc');
      await copied(work.at('doc.csv'), target.url);
      expect(await contents(target)).toEqual(await contents(source));

      await copied(source.url, work.at('out/'), {
        query: 'SELECT id::text AS path, body AS content FROM doc WHERE id > 0',
      });
      const files = (await contents(source))
        .slice(1)
        .map(([id]) => [id, md5(fs.readFileSync(work.at('out', id as string)))]);
      expect(files).toEqual((await contents(source)).slice(1));
      await copied(work.at('out/'), target.url, { table: 'files', largeObjects: true });
      expect(await target.rows('SELECT path, md5(lo_get(content)) FROM files ORDER BY path::int')).toEqual(files);
    });

    it('is measured and cast', async () => {
      const plan = await castLobs(undefined, { database: source.url, table: 'doc' });
      expect(plan.columns).toMatchObject([{ name: 'body', lengths: { longest: 5_000_000 } }]);
      const target = await database('CREATE TABLE doc (id int PRIMARY KEY, body bytea)');
      const into = { database: target.url, table: 'doc' };
      await run([
        from(Export({ database: source.url, ...plan.twoRoutes!.fitting })).to(Load(into)),
        from(Selector({ database: source.url, ...plan.twoRoutes!.rest })).to(Inserter(into)),
      ]);
      expect(await target.rows('SELECT id, md5(body) FROM doc ORDER BY id')).toEqual(await contents(source));
    });

    it('resumes in the middle, whatever the batches', async () => {
      const target = await database(`${DOC}; ALTER TABLE doc ADD CONSTRAINT stop CHECK (id <> 9)`);
      expect(await refused(source.url, target.url, { commitRows: 2 })).toMatchObject({ code: 'ROW_REFUSED' });
      expect(await objectCount(target)).toBe(Number((await target.rows('SELECT count(body) FROM doc'))[0][0]));
      await target.exec('ALTER TABLE doc DROP CONSTRAINT stop');
      const report = await copied(source.url, target.url, { batchRows: 3 });
      expect(report.findings).toContainEqual(expect.objectContaining({ code: 'RESUMED' }));
      expect(await contents(target)).toEqual(await contents(source));
      expect(await objectCount(target)).toBe(10);
    });
  });

  it('carries several objects of a row, beside other large values, under the type lo', async () => {
    const table = 'CREATE DOMAIN lo AS oid; CREATE TABLE t (a lo, note text, b lo, unused lo)';
    const source = await database(`${table}; INSERT INTO t VALUES
      (${objectOf(3 * PIECE + 5)}, repeat('n', 2000000), ${objectOf(PIECE + 9, "'b'")}), (NULL, '', ${objectOf(2 * PIECE)}), (${objectOf(3)}, NULL, NULL)`);
    const all = 'SELECT md5(lo_get(a)), md5(note), md5(lo_get(b)), lo_get(unused) FROM t ORDER BY 1, 2';
    for (const target of [await database(table), await database()]) {
      await copied(source.url, target.url);
      expect(await target.rows(all)).toEqual(await source.rows(all));
    }
  });

  it('keeps numbers that name nothing, and rejects a dangling one among real ones', async () => {
    const source = await database(`${DOC}; CREATE TABLE kinds (kind oid); INSERT INTO kinds VALUES (23), (4294967295);
      INSERT INTO doc VALUES (1, lo_from_bytea(0, 'a')), (2, 12345), (3, lo_from_bytea(0, 'c'))`);
    const target = await database();
    expect(await refused(source.url, target.url)).toMatchObject({
      code: 'LARGE_OBJECT_MISSING',
      place: { row: 2, column: 'body' },
    });
    const report = await copy(source.url, target.url, { maxRejects: 1, rejectDirectory: scratch().folder });
    expect(report).toMatchObject({ exitCode: 4, rejected: 1 });
    expect(await texts(target)).toEqual(['1 a', '3 c']);
    expect(await target.rows('SELECT kind FROM kinds ORDER BY 1')).toEqual([['23'], ['4294967295']]);
    const dangling = from(Selector({ database: source.url, query: 'SELECT * FROM doc WHERE id = 2' }));
    expect((await attempt(dangling.to(Inserter({ database: target.url, table: 'doc' })))).error?.code).toBe(
      'LARGE_OBJECT_MISSING',
    );
  });

  it('gives a declared schema the number or the text', async () => {
    const { url } = await database(`${DOC}; INSERT INTO doc VALUES (1, lo_from_bytea(77777, 'né'))`);
    const read = (type: string) =>
      collect(Selector({ database: url, table: 'doc', schema: defineSchema(`body ${type}`) }));
    expect(await read('INTEGER')).toEqual([{ body: 77777 }]);
    expect(await read('CLOB(100)')).toEqual([{ body: 'né' }]);
  });

  it('takes inline text for content only on request', async () => {
    const db = await database(DOC);
    const rows = from(rowsOf(defineSchema('id INTEGER, body CLOB'), [{ id: 1, body: 'words' }]));
    expect((await attempt(rows.to(Inserter({ database: db.url, table: 'doc' })))).error?.remedy).toContain(
      '--large-objects',
    );
    await run(rows.to(Inserter({ database: db.url, table: 'doc', largeObjects: true })));
    expect(await texts(db)).toEqual(['1 words']);
  });

  it.each([
    ['a key', 'CREATE TABLE t (id oid PRIMARY KEY); INSERT INTO t VALUES (lo_create(0))', 8, 'UNSUPPORTED'],
    ['an array', 'CREATE TABLE t (ids oid[]); INSERT INTO t VALUES (ARRAY[lo_create(0)])', 8, 'UNSUPPORTED'],
    [
      'an array of a domain',
      'CREATE DOMAIN lo AS oid; CREATE TABLE t (ids lo[]); INSERT INTO t VALUES (ARRAY[lo_create(0)]::lo[])',
      8,
      'UNSUPPORTED',
    ],
    [
      'a composite',
      "CREATE TYPE part AS (name text, body oid); CREATE TABLE t AS SELECT ROW('x', lo_create(0))::part p",
      8,
      'UNSUPPORTED',
    ],
    ['a text column', 'CREATE TABLE t (body text); INSERT INTO t VALUES (lo_create(0))', 4, 'LARGE_OBJECTS_LEFT'],
    ['nothing', "CREATE TABLE t (body text); INSERT INTO t VALUES ('1'); SELECT lo_create(0)", 0, 'LARGE_OBJECTS_LEFT'],
  ])('does not lose in silence the objects that %s names', async (_, sql, exitCode, code) => {
    const report = await copy((await database(sql)).url, (await sqlite.create()).url);
    expect(report).toMatchObject({ exitCode, findings: [{ code }] });
  });

  it('warns of objects that one table names by text, and makes none for such a column', async () => {
    const create = 'CREATE TABLE t (body text)';
    const [source, target] = [
      await database(`${create}; INSERT INTO t VALUES (lo_from_bytea(0, 'words'))`),
      await database(create),
    ];
    expect(await copy(source.url, target.url, { table: 't' })).toMatchObject({
      exitCode: 4,
      findings: [{ code: 'LARGE_OBJECTS_LEFT' }],
    });
    const content = { table: 't', query: 'SELECT body::oid FROM t', mode: 'replace' } as const;
    expect(await refused(source.url, target.url, { ...content, largeObjects: true })).toMatchObject({
      code: 'INVALID_OPTION',
    });
    await copied(source.url, target.url, content);
    expect(await target.rows('TABLE t')).toEqual([['words']]);
  });

  describe('leaves no orphan', () => {
    const FILLED = `${DOC}; CREATE TABLE other (bodies oid[]);
      INSERT INTO doc VALUES (1, lo_from_bytea(0, 'a')), (2, lo_from_bytea(0, 'shared')), (3, lo_from_bytea(0, 'c'));
      INSERT INTO other SELECT ARRAY[body] FROM doc WHERE id = 2`;
    const rejecting = { maxRejects: 9 };

    it('of a row that is refused, or that a trigger drops', async () => {
      const db = await database(`${FILLED};
        CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN CASE WHEN NEW.id <> 5 THEN NEW END; END';
        CREATE TRIGGER skip BEFORE INSERT ON doc FOR EACH ROW EXECUTE FUNCTION skip()`);
      await run(
        from(docs([4, 'd'], [1, 'again'], [5, 'e'], [6, 'f'])).to(Inserter({ database: db.url, table: 'doc' })),
        rejecting,
      );
      expect(await texts(db)).toEqual(['1 a', '2 shared', '3 c', '4 d', '6 f']);
      expect(await objectCount(db)).toBe(5);
    });

    it.each([
      [{ mode: 'upsert' }, ['1 last', '2 two', null, '4 new'], 4],
      [{ mode: 'update' }, ['1 last', '2 two', null], 3],
      [{ mode: 'delete' }, [], 1],
      [{ statements: ['UPDATE doc SET body = :body WHERE id = :id'] }, ['1 last', '2 two', null], 3],
    ] as const)('under Update with %j, and keeps an object that is shared', async (options, expected, objects) => {
      const db = await database(FILLED);
      const update = Update({ database: db.url, ...('mode' in options && { table: 'doc' }), ...(options as object) });
      await run(from(docs([1, 'first'], [2, 'two'], [3, null], [4, 'new'], [1, 'last'])).to(update), rejecting);
      expect(await texts(db)).toEqual(expected);
      expect(await objectCount(db)).toBe(objects);
      expect(await db.rows("SELECT convert_from(lo_get(bodies[1]), 'UTF8') FROM other")).toEqual([['shared']]);
    });

    it.each([
      [
        'a composite value',
        "CREATE TYPE part AS (name text, body oid); CREATE TABLE kept AS SELECT ROW('x', body)::part p FROM doc WHERE id = 1",
        '(p).body',
      ],
      [
        'a deferred trigger',
        `CREATE TABLE kept (body oid);
        CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO kept VALUES (OLD.body); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER keep AFTER UPDATE ON doc INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION keep()`,
        'body',
      ],
    ])('but keeps an object that %s names', async (_, sql, number) => {
      const db = await database(`${FILLED}; ${sql}`);
      await run(from(docs([1, 'new'])).to(Update({ database: db.url, table: 'doc' })));
      expect(await db.rows(`SELECT convert_from(lo_get(${number}), 'UTF8') FROM kept`)).toEqual([['a']]);
    });

    it('when another writer gives the row a new object meanwhile', async () => {
      const db = await database(FILLED);
      const other = new pg.Client(db.url);
      await other.connect();
      await other.query(
        `BEGIN; SELECT lo_unlink(body) FROM doc WHERE id = 1; UPDATE doc SET body = lo_create(0) WHERE id = 1`,
      );
      const upsert = run(from(docs([1, 'new'])).to(Update({ database: db.url, table: 'doc' })));
      const waiting = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
      while ((await db.rows(waiting)).length === 0);
      await other.query('COMMIT').finally(() => other.end());
      await upsert;
      expect([await texts(db), await objectCount(db)]).toEqual([['1 new', '2 shared', '3 c'], 3]);
    });

    it('under replace, and loses none if that fails', async () => {
      const db = await database(FILLED);
      const replace = Inserter({ database: db.url, table: 'doc', mode: 'replace' });
      expect((await attempt(from(docs([7, 'x'], [7, 'y'])).to(replace))).exitCode).toBe(12);
      expect([await texts(db), await objectCount(db)]).toEqual([['1 a', '2 shared', '3 c'], 3]);
      await run(from(docs([7, 'x'])).to(replace));
      expect([await texts(db), await objectCount(db)]).toEqual([['7 x'], 2]);
    });

    it('of more objects than one transaction can unlink', async () => {
      const db = await database(`${DOC}; INSERT INTO doc SELECT n, lo_create(0) FROM generate_series(1,
        current_setting('max_locks_per_transaction')::int * current_setting('max_connections')::int / 3) n`);
      await run(from(docs([1, 'only'])).to(Inserter({ database: db.url, table: 'doc', mode: 'replace' })));
      expect([await texts(db), await objectCount(db), await db.tables()]).toEqual([['1 only'], 1, ['doc']]);
    });

    it('of a run that was killed before it had unlinked them', async () => {
      const db = await database(`${FILLED}; CREATE TABLE lobport_unlinking (number oid PRIMARY KEY);
        INSERT INTO lobport_unlinking SELECT lo_create(0) UNION SELECT body FROM doc WHERE id = 1`);
      await run(from(docs([4, 'd'])).to(Inserter({ database: db.url, table: 'doc' })));
      expect(await texts(db)).toEqual(['1 a', '2 shared', '3 c', '4 d']);
      expect([await objectCount(db), await db.tables()]).toEqual([4, ['doc', 'other']]);
    });
  });

  it('names the way to store a value that is too long for bytea', async () => {
    const [db, work] = [await database(), scratch({ 'in/big': seededBytes(1) })];
    fs.truncateSync(work.at('in/big'), 2 ** 30);
    const error = await refused(work.at('in'), db.url, { table: 'files' });
    expect(error).toMatchObject({ code: 'VALUE_TOO_LONG', remedy: expect.stringContaining('--large-objects') });
    expect(await db.tables()).toEqual([]);
  });
});
