// Whatever route a database takes, the result is that of applying the rows one by one.
import fc from 'fast-check';
import { Inserter, Update, defineSchema, from } from '../../src';
import { describeEachDatabase, describeOn, postgres } from '../support/databases';
import { rowsOf, run } from '../support/jobs';

const schema = defineSchema('id INTEGER, amount INTEGER');
type Change = { id: number; amount: number };
type Mode = 'upsert' | 'update' | 'delete';

function oneByOne(start: Change[], changes: Change[], mode: Mode, isUnique: boolean) {
  const table = new Map(start.map(({ id, amount }) => [id, amount]));
  const refused = changes.flatMap(({ id, amount }, row) => {
    if (mode !== 'upsert' && !table.has(id)) return row + 1;
    const collides = isUnique && [...table].some(([other, taken]) => other !== id && taken === amount);
    if (mode !== 'delete' && (amount < 0 || collides)) return row + 1;
    if (mode === 'delete') table.delete(id);
    else table.set(id, amount);
    return [];
  });
  return { refused, rows: [...table].sort(([a], [b]) => a - b).join(' ') };
}

describeEachDatabase((kind) => {
  it('gives the rows and the rejects that one statement for each row would', async () => {
    const db = await kind.create();
    const start = [1, 2, 3, 4].map((id) => ({ id, amount: id }));
    const change = fc.record({ id: fc.integer({ min: 1, max: 8 }), amount: fc.integer({ min: -1, max: 6 }) });
    const property = fc.asyncProperty(
      fc.oneof(
        fc.array(change, { minLength: 2, maxLength: 10, size: 'max' }),
        fc.uniqueArray(change, { minLength: 2, maxLength: 8, selector: ({ id }) => id }),
      ),
      fc.constantFrom<Mode>('upsert', 'upsert', 'update', 'delete'),
      fc.constantFrom('', ', PRIMARY KEY (id)', ', PRIMARY KEY (id), UNIQUE (amount)'),
      async (changes, mode, keys) => {
        await db.exec(`DROP TABLE IF EXISTS t; CREATE TABLE t (id integer, amount integer CHECK (amount >= 0) ${keys});
          INSERT INTO t VALUES ${start.map(({ id, amount }) => `(${id}, ${amount})`)}`);
        const target = Update({ database: db.url, table: 't', key: ['id'], mode });
        const { steps } = await run(from(rowsOf(schema, changes)).to(target), { maxRejects: 10 });
        expect({
          refused: steps[0].targets[0].rejects.map(({ place }) => place?.row),
          rows: (await db.rows('SELECT * FROM t ORDER BY id')).join(' '),
        }).toEqual(oneByOne(start, changes, mode, keys.includes('UNIQUE')));
      },
    );
    await fc.assert(property, { seed: 8, numRuns: 40 });
  });
});

describeOn(postgres, (kind) => {
  const upsert = (database: string, rows: object[]) =>
    run(from(rowsOf(schema, rows)).to(Update({ database, table: 't', key: ['id'] })), { maxRejects: 1 });

  it('refuses a row whose unique value only a later row sets free', async () => {
    const db = await kind.create();
    await db.exec('CREATE TABLE t (id integer PRIMARY KEY, amount integer UNIQUE); INSERT INTO t VALUES (1, 1)');
    await upsert(db.url, [
      { id: 2, amount: 1 },
      { id: 1, amount: 5 },
    ]);
    expect(await db.rows('SELECT * FROM t')).toEqual([['1', '5']]);
  });

  it('numbers new rows in source order, repeated keys among them', async () => {
    const db = await kind.create();
    await db.exec(`CREATE SEQUENCE numbers;
      CREATE TABLE t (id integer PRIMARY KEY, amount integer, number text DEFAULT (0 + nextval('numbers')))`);
    await upsert(
      db.url,
      [9, 8, 9, 7].map((id) => ({ id, amount: 0 })),
    );
    expect((await db.rows('SELECT id FROM t ORDER BY number')).join()).toBe('9,8,7');
  });

  const COUNT =
    "CREATE FUNCTION stored() RETURNS bigint STABLE LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT count(*) FROM t); END'";
  const three = [1, 2, 3].map((id) => ({ id, amount: id - 1 }));

  it.each([
    ['a default', 'amount integer, seen bigint DEFAULT stored()', '1,0,0 2,1,1 3,2,2'],
    ['a check', 'amount integer CHECK (stored() < 2)', '1,0 2,1'],
  ])('lets %s that reads the table see the earlier rows', async (_, columns, expected) => {
    const db = await kind.create();
    await db.exec(`${COUNT}; CREATE TABLE t (id integer PRIMARY KEY, ${columns})`);
    await upsert(db.url, three);
    expect((await db.rows('SELECT * FROM t ORDER BY id')).join(' ')).toBe(expected);
  });

  it('inserts a row that fails only for as long as it shares a statement with those before it', async () => {
    const db = await kind.create();
    await db.exec(`${COUNT}; CREATE TABLE t (id integer, amount integer CHECK (amount = stored()))`);
    expect(await run(from(rowsOf(schema, three)).to(Inserter({ database: db.url, table: 't' })))).toMatchObject({
      written: 3,
    });
  });

  it("does not take a value for the server's word on which row is bad", async () => {
    const db = await kind.create();
    await db.exec('CREATE TABLE t (body jsonb)');
    const rows = ['1', '2', String.raw`"COPY t, line 1 \u0000"`].map((body) => ({ body }));
    const step = from(rowsOf(defineSchema('body JSON(99)'), rows)).to(Inserter({ database: db.url, table: 't' }));
    expect(await run(step, { maxRejects: 3 })).toMatchObject({ written: 2, rejected: 1 });
  });

  it("reports a row that an earlier one's cascade has deleted as missing", async () => {
    const db = await kind.create();
    await db.exec(`CREATE TABLE t (id integer PRIMARY KEY, link integer);
      CREATE TABLE links (id integer PRIMARY KEY REFERENCES t ON DELETE CASCADE);
      ALTER TABLE t ADD FOREIGN KEY (link) REFERENCES links ON DELETE CASCADE;
      INSERT INTO t VALUES (1, NULL); INSERT INTO links VALUES (1); INSERT INTO t VALUES (2, 1)`);
    const step = from(rowsOf(defineSchema('id INTEGER'), three.slice(0, 2))).to(
      Update({ database: db.url, table: 't', mode: 'delete' }),
    );
    expect(await run(step, { maxRejects: 1 })).toMatchObject({ written: 1, rejected: 1 });
  });
});
