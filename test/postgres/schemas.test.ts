// Tables as applications really have them.
import { randomBytes } from 'node:crypto';
import { Inserter, Selector, copy, defineProducer, defineSchema, from, verify } from '../../src';
import { copied, refused } from '../copy/support';
import {
  describeEachDatabase,
  describeOn,
  openPostgres,
  postgres,
  sqlite,
  type TestDatabase,
} from '../support/databases';
import { attempt, rowsOf, run } from '../support/jobs';
import { scratch } from '../support/scratch';

async function database(sql = '', kind = postgres) {
  const db = await kind.create();
  await db.exec(sql);
  return db;
}
const column = async (db: TestDatabase, sql: string) => (await db.rows(sql)).flat();

/** The same database, as a user who is no superuser and has these privileges. */
async function asClerk(db: TestDatabase, privileges = 'ALL') {
  const role = `clerk_${randomBytes(6).toString('hex')}`;
  await db.exec(`CREATE ROLE ${role} LOGIN; GRANT ALL ON SCHEMA public TO ${role};
    GRANT ${privileges} ON ALL TABLES IN SCHEMA public TO ${role}`);
  return Object.assign(new URL(db.url), { username: role }).href;
}

describeOn(postgres, () => {
  describe('inheritance', () => {
    const TABLES =
      'CREATE TABLE parent (id int PRIMARY KEY, v text); CREATE TABLE child (extra int, PRIMARY KEY (id)) INHERITS (parent)';
    const ROWS = "INSERT INTO parent VALUES (1, 'p'), (2, 'p'); INSERT INTO child VALUES (2, 'c', 5), (3, 'c', 6)";
    const ALL = 'SELECT tableoid::regclass::text, id, v FROM parent ORDER BY 1, 2';
    let source: TestDatabase;
    beforeAll(async () => void (source = await database(`${TABLES}; ${ROWS}`)));

    it('has each row once, in its own table, in every mode', async () => {
      const target = await database(TABLES);
      for (const mode of [undefined, 'replace', 'upsert'] as const) {
        await copied(source.url, target.url, { mode, verify: true });
        expect(await target.rows(ALL)).toEqual(await source.rows(ALL));
      }
      const lite = await sqlite.create();
      await copied(source.url, lite.url);
      expect(await column(lite, 'SELECT v FROM parent UNION ALL SELECT v FROM child')).toEqual(['p', 'p', 'c', 'c']);
    });

    it('keeps the children out of a copy of the parent between two such tables', async () => {
      const target = await database(`${TABLES}; ${ROWS}`);
      await copied(source.url, target.url, { table: 'parent', mode: 'replace' });
      expect(await target.rows(ALL)).toEqual(await source.rows(ALL));
    });

    it('of the target alone keeps apart the rows of two tables that are copied', async () => {
      const flat = await database(
        "CREATE TABLE parent (id int, v text); CREATE TABLE child (id int, v text); INSERT INTO parent VALUES (2, 'p'); INSERT INTO child VALUES (2, 'c')",
        sqlite,
      );
      const target = await database(TABLES);
      await copied(flat.url, target.url, { mode: 'upsert' });
      expect(await target.rows(ALL)).toEqual([
        ['child', '2', 'c'],
        ['parent', '2', 'p'],
      ]);
    });

    it('is not taken for partitioning, nor the other way round', async () => {
      const PARTITIONED = `CREATE TABLE parent (id int, v text, extra int) PARTITION BY RANGE (id); CREATE TABLE child PARTITION OF parent DEFAULT`;
      const partitioned = await database(PARTITIONED);
      expect(await refused(source.url, partitioned.url, { mode: 'replace' })).toMatchObject({
        exitCode: 8,
        code: 'AMBIGUOUS_TABLE',
      });
      await copied(source.url, partitioned.url, { table: 'parent' });
      expect(await column(partitioned, 'SELECT id FROM parent ORDER BY 1')).toEqual(['1', '2', '2', '3']);

      const target = await database(`${TABLES}; ALTER TABLE parent ADD extra int; INSERT INTO child VALUES (3, 'old')`);
      await copied(partitioned.url, target.url, { mode: 'upsert' });
      expect(await column(target, 'SELECT v FROM parent WHERE id = 3')).toEqual(['c']);
    });

    it('exports what a SELECT shows, and does not empty the children for it', async () => {
      const [work, target] = [scratch(), await database(`${TABLES}; ${ROWS}`)];
      await copied(source.url, work.at('all.csv'), { table: 'parent' });
      expect(work.read('all.csv').trim().split('\n')).toHaveLength(5);
      await copied(source.url, work.at('own.csv'), { table: 'parent', ownRows: true });
      const replacing = { table: 'parent', mode: 'replace' } as const;
      expect(await refused(work.at('own.csv'), target.url, replacing)).toMatchObject({ code: 'DELETE_WOULD_CASCADE' });
      await copied(work.at('own.csv'), target.url, { ...replacing, ownRows: true });
      expect(await target.rows(ALL)).toEqual(await source.rows(ALL));
    });
  });

  it('does not empty a table that refers to a partition', async () => {
    const db = await database(`CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id);
      CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (100) PARTITION BY HASH (id);
      CREATE TABLE lowest PARTITION OF low FOR VALUES WITH (MODULUS 1, REMAINDER 0);
      CREATE TABLE notes (id int REFERENCES lowest ON DELETE CASCADE); INSERT INTO t VALUES (1); INSERT INTO notes VALUES (1)`);
    const error = await refused(scratch().write('t.csv', 'id\n1\n'), db.url, { mode: 'replace' });
    expect(error).toMatchObject({ code: 'DELETE_WOULD_CASCADE', message: expect.stringContaining('notes') });
    expect(await column(db, 'TABLE notes')).toEqual(['1']);
  });

  it('does not take a DELETE that a rule undoes for a replace', async () => {
    const db = await database(
      'CREATE TABLE t (id int); INSERT INTO t VALUES (1); CREATE RULE keep AS ON DELETE TO t DO INSTEAD NOTHING',
    );
    expect(await refused(scratch().write('t.csv', 'id\n2\n'), db.url, { mode: 'replace' })).toMatchObject({
      code: 'TABLE_NOT_EMPTY',
    });
    expect(await column(db, 'TABLE t')).toEqual(['1']);
  });

  describe('row-level security', () => {
    const GUARDED = `CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 10);
      ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON t USING (id <= 3 OR id > 100)`;

    it('is refused in a source, unless the visible rows are asked for', async () => {
      const [source, target] = [await asClerk(await database(GUARDED)), await sqlite.create()];
      for (const options of [{}, { table: 't' }, { table: 't', query: 'SELECT id + 0 AS id FROM t' }]) {
        expect(await refused(source, target.url, options)).toMatchObject({ exitCode: 8, code: 'ROWS_HIDDEN' });
      }
      await copied(source, target.url, { visibleRows: true, verify: true });
      expect(await column(target, 'SELECT id FROM t')).toEqual(['1', '2', '3']);
      await expect(verify(source, target.url, { table: 't' })).rejects.toMatchObject({ code: 'ROWS_HIDDEN' });
    });

    it('lets a target be loaded, and costs a row that it forbids', async () => {
      const db = await database(GUARDED);
      const [target, file] = [await asClerk(db), scratch().write('t.csv', 'id\n101\n50\n102\n')];
      const rejecting = { maxRejects: 1, rejectDirectory: scratch().folder };
      expect(await copy(file, target, { mode: 'append', ...rejecting })).toMatchObject({ exitCode: 4, written: 2 });
      expect(await column(db, 'SELECT id FROM t WHERE id > 10 ORDER BY 1')).toEqual(['101', '102']);
      expect(await refused(file, target, { mode: 'replace' })).toMatchObject({ code: 'ROWS_HIDDEN' });
      await copy(file, target, { mode: 'replace', visibleRows: true, ...rejecting });
      expect(await column(db, 'SELECT id FROM t WHERE id NOT BETWEEN 4 AND 10 ORDER BY 1')).toEqual(['101', '102']);
    });
  });

  describe('sequences', () => {
    it.each([
      ["id int DEFAULT nextval('q')", 'CREATE SEQUENCE q', '8', '501'],
      ["id int DEFAULT nextval('q'::text)", 'CREATE SEQUENCE q', '8', '501'],
      ['id counter', "CREATE SEQUENCE q; CREATE DOMAIN counter AS int DEFAULT nextval('q')", '8', '501'],
      ['id serial', '', '8', '501'],
      ['id int GENERATED ALWAYS AS IDENTITY', '', '8', '501'],
    ])('of `%s` go past the rows, and past the source', async (definition, before, afterRows, afterSource) => {
      const create = `${before}; CREATE TABLE t (${definition})`;
      const next = async (db: TestDatabase) => (await column(db, 'INSERT INTO t DEFAULT VALUES RETURNING id'))[0];
      const [source, target] = [
        await database(`${create}; INSERT INTO t OVERRIDING SYSTEM VALUE VALUES (7)`),
        await database(create),
      ];
      await copied(source.url, target.url);
      expect(await next(target)).toBe(afterRows);
      await source.exec('SELECT setval(seqrelid, 501, false) FROM pg_sequence');
      await copied(source.url, target.url, { mode: 'replace' });
      expect(await next(target)).toBe(afterSource);
      await copied(source.url, target.url, { mode: 'append' });
      expect(await next(target)).toBe('502');
    });

    it('that belong to no column go forward to the source, and never back', async () => {
      const create = 'CREATE TABLE t (id int); CREATE SEQUENCE keys; CREATE SEQUENCE ahead';
      const source = await database(`${create}; SELECT setval('keys', 50), setval('ahead', 5); CREATE TABLE bare ()`);
      const target = await database(`${create}; SELECT setval('ahead', 70)`);
      expect(await copy(source.url, target.url)).toMatchObject({ exitCode: 4, findings: [{ code: 'TABLE_LEFT_OUT' }] });
      expect(await target.rows("SELECT nextval('keys'), nextval('ahead')")).toEqual([['51', '71']]);
    });

    it('that cannot be read in the source make a warning', async () => {
      const create = 'CREATE TABLE t (id serial); CREATE SEQUENCE keys';
      const { exitCode, findings } = await copy(
        await asClerk(await database(create), 'SELECT'),
        (await database(create)).url,
      );
      expect(exitCode).toBe(4);
      expect(findings.map(({ remedy }) => /ON SEQUENCE (\w+)/.exec(remedy)?.[1])).toEqual(['keys', 't_id_seq']);
    });

    it('go past rows that a policy hides from the loader', async () => {
      const db = await database(`CREATE TABLE t (id serial); GRANT ALL ON t_id_seq TO public;
        ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (id <> 7) WITH CHECK (true)`);
      await copied(scratch().write('t.csv', 'id\n7\n1\n'), await asClerk(db), { commitRows: 1 });
      expect(await column(db, "SELECT nextval('t_id_seq')")).toEqual(['8']);
    });

    it('that cannot be moved make a warning', async () => {
      const target = await asClerk(await database('CREATE TABLE t (id int GENERATED BY DEFAULT AS IDENTITY)'));
      const report = await copy(scratch().write('t.csv', 'id\n5\n'), target);
      expect(report).toMatchObject({ exitCode: 4, findings: [{ code: 'SEQUENCE_NOT_ADVANCED' }] });
    });
  });

  it.each([
    ['EUC_JP', '¦'],
    ['EUC_TW', '丄'],
  ])('rejects a character that would not read back from %s', async (encoding, character) => {
    const admin = await database();
    const name = `lobport_test_${randomBytes(6).toString('hex')}`;
    await admin.exec(`CREATE DATABASE ${name} ENCODING '${encoding}' LC_COLLATE 'C' LC_CTYPE 'C' TEMPLATE template0`);
    const db = openPostgres(Object.assign(new URL(admin.url), { pathname: name }).href);
    try {
      const rows = ['日本', `a${character}`, `${'x'.repeat(2_000_000)}${character}`, 'end'].map((v) => ({ v }));
      const step = from(rowsOf(defineSchema('v CLOB'), rows)).to(
        Inserter({ database: db.url, table: 't', create: true }),
      );
      const [{ rejects }] = (await run(step, { maxRejects: 2 })).steps[0].targets;
      expect(rejects).toMatchObject([2, 3].map((row) => ({ code: 'NOT_ENCODABLE', place: { row, column: 'v' } })));
      expect(await column(db, "SELECT encode(convert_to(v, 'UTF8'), 'hex') FROM t ORDER BY 1")).toEqual([
        '656e64',
        'e697a5e69cac',
      ]);
    } finally {
      await admin.exec(`DROP DATABASE ${name}`);
    }
  });

  it('warns where the target computes other values than the source stores', async () => {
    const source = await database('CREATE TABLE t (n int, total int); INSERT INTO t VALUES (1, 5)');
    const target = await database('CREATE TABLE t (n int, total int GENERATED ALWAYS AS (n * 2) STORED)');
    const { exitCode, findings } = await copy(source.url, target.url);
    expect([exitCode, findings.at(-1)?.code]).toEqual([4, 'TRIGGERS_CHANGED_ROWS']);
  });

  describe('intervals', () => {
    it('need a unit', async () => {
      const source = await database('CREATE TABLE t (wait INTEGER); INSERT INTO t VALUES (60000000)', sqlite);
      const target = await database('CREATE TABLE t (wait interval)');
      expect(await refused(source.url, target.url)).toMatchObject({
        code: 'INVALID_VALUE',
        remedy: expect.stringContaining('--query'),
      });
      await copied(source.url, target.url, { table: 't', query: "SELECT wait || ' microseconds' AS wait FROM t" });
      expect(await column(target, 'SELECT extract(epoch FROM wait)::int FROM t')).toEqual(['60']);
    });

    it.each([
      ['MINUTE TO SECOND', '12:34.5', '00:12:34.5'],
      ['DAY', '-5', '-5 days'],
      ['DAY TO HOUR', '-1 02', '-1 days -02:00:00'],
      ['YEAR TO MONTH', '1-02', '1 year 2 mons'],
    ])('take it from the type INTERVAL %s', async (fields, wait, expected) => {
      const db = await database('CREATE TABLE t (wait interval)');
      await run(
        from(rowsOf(defineSchema(`wait INTERVAL ${fields}`), [{ wait }])).to(
          Inserter({ database: db.url, table: 't' }),
        ),
      );
      expect(await column(db, 'SELECT wait::text FROM t')).toEqual([expected]);
    });
  });

  it('checks each element of an array of any size', async () => {
    const db = await database('CREATE TABLE t (v varchar(900)[])');
    const many = `"${'a,\\"'.repeat(300)}",`.repeat(15_000);
    const rows = [`{${many}b}`, `{${many}"${'b'.repeat(900)} "}`].map((v) => ({ v }));
    const report = await run(
      from(rowsOf(defineSchema('v CLOB'), rows)).to(Inserter({ database: db.url, table: 't' })),
      { maxRejects: 1 },
    );
    expect(report.steps[0].targets[0].rejects).toMatchObject([{ code: 'VALUE_WOULD_CHANGE', place: { row: 2 } }]);
    expect(await column(db, 'SELECT cardinality(v) FROM t')).toEqual(['15001']);
  });

  describe('names', () => {
    const TWINS = `CREATE TABLE "T" (v text); CREATE TABLE t (v text); INSERT INTO "T" VALUES ('upper'); INSERT INTO t VALUES ('lower')`;

    it('meet in any letter case, and the report says which tables are new', async () => {
      const source = await database(
        "CREATE TABLE Users (Name TEXT); INSERT INTO Users VALUES ('ann'); CREATE TABLE Tags (n INT)",
        sqlite,
      );
      const target = await database('CREATE TABLE users (name text)');
      const report = await copied(source.url, target.url, { verify: true });
      expect(report.steps.map(({ targets: [{ target, created }] }) => [target, created])).toEqual([
        ['Tags', true],
        ['users', undefined],
      ]);
      await copied(source.url, target.url, { table: 'Users', mode: 'append' });
      await run(
        from(Selector({ database: source.url, table: 'Users' })).to(
          Inserter({ database: target.url, table: 'USERS', create: true }),
        ),
      );
      expect([await target.tables(), await column(target, 'TABLE users')]).toEqual([
        ['Tags', 'users'],
        ['ann', 'ann', 'ann'],
      ]);
      expect(await verify(source.url, target.url, { table: 'Users' })).toMatchObject({ matching: 1, extra: 2 });
    });

    it('that differ only in case stay apart in PostgreSQL', async () => {
      const [source, target] = [await database(TWINS), await database('CREATE TABLE "T" (v text)')];
      await copied(source.url, target.url, { table: 't', mode: 'replace' });
      expect(await column(target, 'TABLE "T"')).toEqual([]);
      await target.exec('DROP TABLE t');
      await copied(source.url, target.url, { mode: 'replace' });
      expect(await column(target, 'TABLE "T" UNION ALL TABLE t')).toEqual(['upper', 'lower']);
    });

    it('that would share a table are refused before any row moves', async () => {
      const [source, target] = [await database(`CREATE TABLE a (n int); ${TWINS}`), await sqlite.create()];
      for (const options of [{ mode: 'replace' }, { mode: 'append' }, { mode: 'replace', table: 't' }] as const) {
        expect(await refused(source.url, target.url, options)).toMatchObject({ exitCode: 8, code: 'AMBIGUOUS_TABLE' });
      }
      expect(await target.tables()).toEqual([]);
      const dotted = await database('CREATE SCHEMA a; CREATE TABLE a.b (n int); CREATE TABLE "a.b" (n int)');
      expect(await refused(dotted.url, target.url)).toMatchObject({ code: 'AMBIGUOUS_TABLE' });
    });

    it('of columns that would share a column are refused', async () => {
      const [source, target] = [
        await database('CREATE TABLE t ("V" int, v int)'),
        await database('CREATE TABLE t (v INT)', sqlite),
      ];
      expect(await refused(source.url, target.url)).toMatchObject({ code: 'DUPLICATE_COLUMN' });
    });
  });
});

describeEachDatabase((kind) => {
  it('ends two replaces at once with the rows of one', async () => {
    const db = await database('CREATE TABLE t (v integer); INSERT INTO t VALUES (0)', kind);
    const replaceWith = (v: number) => {
      async function* rows() {
        for (let n = 0; n < 200_000; n++) yield { v };
      }
      const producer = defineProducer({ name: `rows-${v}`, schema: defineSchema('v INTEGER'), repeatable: true, rows });
      return attempt(from(producer).to(Inserter({ database: db.url, table: 't', mode: 'replace' })));
    };
    expect(await Promise.all([replaceWith(1), replaceWith(2)])).toMatchObject([{ exitCode: 0 }, { exitCode: 0 }]);
    expect(await db.rows('SELECT count(*), count(DISTINCT v) FROM t')).toEqual([['200000', '1']]);
  });

  it('does not append twice when the comparison after a copy was stopped', async () => {
    const [db, file] = [await database('CREATE TABLE t (v integer)', kind), scratch().write('t.csv', 'v\n1\n2\n')];
    const controller = new AbortController();
    const options = { mode: 'append', verify: true } as const;
    const onProgress = ({ rows, totalRows }) => rows === 2 && totalRows === 2 && controller.abort();
    expect(await copy(file, db.url, { ...options, signal: controller.signal, onProgress })).toMatchObject({
      exitCode: 12,
      written: 2,
    });
    await copied(file, db.url, options);
    expect([await column(db, 'SELECT v FROM t ORDER BY 1'), await db.tables()]).toEqual([['1', '2'], ['t']]);
  });

  it('leaves no table of a run that committed nothing, so that the flags advised take effect', async () => {
    const db = await kind.create();
    const file = scratch().write('t.csv', Buffer.from('name;amount;day\nMüller;1.234,50;01.02.2024\n', 'latin1'));
    expect(await refused(file, db.url)).toMatchObject({ code: 'INVALID_TEXT' });
    expect(await db.tables()).toEqual([]);
    await copied(file, db.url, { encoding: 'windows-1252', decimalMark: ',', dateOrder: 'dmy' });
    expect(await db.rows('SELECT name, CAST(amount * 100 AS integer), day FROM t')).toEqual([
      ['Müller', '123450', '2024-02-01'],
    ]);
  });
});
