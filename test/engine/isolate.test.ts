import fc from 'fast-check';
import { defineSchema } from '../../src';
import { isolateBadRows } from '../../src/databases/isolate';
import type { Batch } from '../../src/engine/batch';
import { BatchBuilder } from '../../src/engine/batch-builder';

const problem = { code: 'ROW_REFUSED', message: '', remedy: '' };
type Row = { key: number; isOrphan: boolean };

/** A table that names the row that repeats a key, and finds a missing parent only at the end, without naming a row. */
async function load(rows: Row[], isCertain: boolean) {
  const builder = new BatchBuilder(defineSchema('id INTEGER'), 'test');
  for (let row = 0; row < rows.length; row++) {
    builder.addNull();
    builder.endRow(row);
  }
  const stored: number[] = [];
  let tries = 0;
  const attempt = async (batch: Batch) => {
    tries++;
    const tried = Array.from({ length: batch.rowCount }, (_, row) => rows[batch.placeOf(row).row as number]);
    const keys = tried.map(({ key }) => key);
    const row = keys.findIndex((key, at) => stored.includes(key) || keys.indexOf(key) < at);
    if (row >= 0) return { problem, row, isCertain };
    if (tried.some(({ isOrphan }) => isOrphan)) return { problem };
    stored.push(...keys);
    return [];
  };
  const refusals = await isolateBadRows(builder.take(), Infinity, attempt);
  return { stored, refused: refusals.map(({ row }) => row), tries };
}

it('refuses just the rows that would fail one by one', () => {
  const row = fc.record({ key: fc.nat(30), isOrphan: fc.nat(5).map((roll) => roll === 0) });
  const property = fc.asyncProperty(
    fc.array(row, { maxLength: 60, size: 'max' }),
    fc.boolean(),
    async (rows, isCertain) => {
      const stored: number[] = [];
      const refused = rows.flatMap(({ key, isOrphan }, at) =>
        isOrphan || stored.includes(key) ? at : (stored.push(key), []),
      );
      expect(await load(rows, isCertain)).toMatchObject({ stored, refused });
    },
  );
  return fc.assert(property, { seed: 1, numRuns: 300 });
});

it('takes two tries for each row that the database is sure of', async () => {
  const rows = Array.from({ length: 1000 }, (_, at) => ({ key: at % 100 === 99 ? 0 : at, isOrphan: false }));
  const { refused, tries } = await load(rows, true);
  expect([refused.length, tries]).toEqual([10, 20]);
});
