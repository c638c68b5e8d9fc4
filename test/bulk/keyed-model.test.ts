// Whatever route a database takes, the result is that of applying the rows one by one.
import fc from 'fast-check';
import { Update, defineSchema, from } from '../../src';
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
      fc.array(change, { minLength: 2, maxLength: 10, size: 'max' }),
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
    await db.exec('CREATE TABLE t (id integer PRIMARY KEY, amount integer, number serial)');
    await upsert(
      db.url,
      [9, 8, 9, 7].map((id) => ({ id, amount: 0 })),
    );
    expect((await db.rows('SELECT id FROM t ORDER BY number')).join()).toBe('9,8,7');
  });
});
