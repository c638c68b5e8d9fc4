import fs from 'node:fs';
import { Files, Inserter, Selector, Update, defineConsumer, from } from '../../src';
import { killedAtTheReport } from '../restart/support';
import { describeEachDatabase, postgres, sqlite } from '../support/databases';
import { attempt, run } from '../support/jobs';
import { scratch } from '../support/scratch';

describeEachDatabase((kind) => {
  it('does not erase a BLOB whose file was refused', async () => {
    const db = await kind.create();
    await db.exec(`CREATE TABLE docs (id INTEGER PRIMARY KEY, path TEXT, content ${kind.types.blob});
      INSERT INTO docs VALUES (1, 'a', 'one'), (2, 'a', 'two'), (3, 'b', 'three')`);
    if (kind !== postgres) await db.exec('UPDATE docs SET content = CAST(content AS BLOB)');
    const { folder, read } = scratch();
    const step = from(Selector({ database: db.url, table: 'docs' })).to(
      Files.consumer({ directory: folder }),
      Update({ database: db.url, statements: ['UPDATE docs SET content = NULL WHERE id = :id'] }),
    );
    const { targets } = (await run(step, { maxRejects: 1 })).steps[0];
    expect(targets).toMatchObject([
      { written: 2, rejected: 1 },
      { written: 2, rejected: 0, filtered: 1 },
    ]);
    expect(await db.rows('SELECT id, content FROM docs WHERE content IS NOT NULL')).toEqual([
      ['2', Buffer.from('two')],
    ]);
    expect([read('a'), read('b')]).toEqual(['one', 'three']);
  });
});

describe('a step with several consumers', () => {
  async function docs() {
    const db = await sqlite.create();
    await db.exec(`CREATE TABLE docs (id INTEGER PRIMARY KEY, path TEXT, content BLOB);
      INSERT INTO docs VALUES (1, 'a', x'01'), (2, 'b', x'02')`);
    const erasing = Update({ database: db.url, statements: ['UPDATE docs SET content = NULL WHERE id = :id'] });
    const left = async () => (await db.rows('SELECT id FROM docs WHERE content IS NOT NULL')).map(Number);
    return { rows: from(Selector({ database: db.url, table: 'docs' })), erasing, left };
  }

  it('commits none after one that fails to', async () => {
    const { rows, erasing, left } = await docs();
    const commit = () => new Promise<void>((_, reject) => setTimeout(reject, 100, new Error('full')));
    expect((await attempt(rows.to(defineConsumer({ name: 'slow', write() {}, commit }), erasing))).exitCode).toBe(12);
    expect(await left()).toEqual([1, 2]);
  });

  it('does not write a folder again from values that a later consumer has erased', async () => {
    const { rows, erasing } = await docs();
    const { folder, at } = scratch();
    const step = rows.to(Files.consumer({ directory: folder }), erasing);
    await expect(attempt(step, killedAtTheReport)).rejects.toThrow('killed');
    expect(await run(step)).toMatchObject({ written: 0, rejected: 0 });
    expect(fs.readFileSync(at('b'))).toEqual(Buffer.of(2));
  });

  it('does not give a rerun the rows that a consumer which has committed rejected', async () => {
    const { rows, erasing, left } = await docs();
    const store = await sqlite.create();
    await store.exec('CREATE TABLE docs (id INTEGER CHECK (id < 2), path TEXT, content BLOB)');
    const commit = jest.fn().mockRejectedValueOnce(new Error('full'));
    const between = defineConsumer({ name: 'between', write() {}, commit });
    const step = rows.to(Inserter({ database: store.url, table: 'docs' }), between, erasing);
    await attempt(step, { maxRejects: 1 });
    expect((await attempt(step, { maxRejects: 1 })).error?.code).toBe('STEP_NOT_REPEATABLE');
    await run(step, { maxRejects: 1, startOver: true });
    expect([await store.rows('SELECT id FROM docs'), await left()]).toEqual([[['1']], [2]]);
  });
});
