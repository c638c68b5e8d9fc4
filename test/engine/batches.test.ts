import fc from 'fast-check';
import { Lob, defineSchema } from '../../src';
import type { Batch } from '../../src/engine/batch';
import { BatchBuilder } from '../../src/engine/batch-builder';
import { Conformer } from '../../src/engine/conform';
import { EMPTY_DIGEST, extendDigest } from '../../src/engine/restart/digest';
import { rebatch } from '../../src/engine/rebatch';
import { scratch } from '../support/scratch';

const schema = defineSchema('a CLOB, b CLOB');
type Field = string | null | { lob: string };

const field = fc.oneof(fc.string(), fc.constant(null), fc.record({ lob: fc.string() }));
const batchRows = fc.array(fc.tuple(field, field), { minLength: 1, maxLength: 20 });

function build(rows: Field[][]): Batch {
  const builder = new BatchBuilder(schema, 'test');
  for (const row of rows) {
    for (const value of row) {
      if (value === null) builder.addNull();
      else if (typeof value === 'string') builder.addText(value);
      else builder.addLob(Lob.fromText(value.lob));
    }
    builder.endRow();
  }
  return builder.take();
}

function rowsIn(batch: Batch): Field[][] {
  const plain = (value: Buffer | Lob | null) =>
    value instanceof Lob ? { lob: value.text() } : value && value.toString();
  return Array.from({ length: batch.rowCount }, (_, row) => [0, 1].map((column) => plain(batch.field(row, column))));
}

const digestOf = (batches: Batch[]) => batches.reduce(extendDigest, EMPTY_DIGEST);

it('regroups rows within the limits, keeping them and their digest', async () => {
  const limits = fc.record({
    batchRows: fc.integer({ min: 1, max: 30 }),
    batchBytes: fc.integer({ min: 1, max: 2000 }),
  });
  await fc.assert(
    fc.asyncProperty(fc.array(batchRows), limits, fc.nat(40), async (given, limit, cutAfter) => {
      const source = given.map(build);
      const result: Batch[] = [];
      for await (const batch of rebatch(
        (async function* () {
          yield* source;
        })(),
        limit,
        cutAfter,
      ))
        result.push(batch);

      expect(result.flatMap(rowsIn)).toEqual(given.flat());
      expect(digestOf(result)).toEqual(digestOf(source));
      expect(
        result.filter(
          (batch) => batch.rowCount > limit.batchRows || (batch.rowCount > 1 && batch.valueBytes() > limit.batchBytes),
        ),
      ).toEqual([]);
      let rows = 0;
      const ends = [0, ...result.map((batch) => (rows += batch.rowCount))];
      expect(ends).toContain(Math.min(cutAfter, rows));
    }),
    { seed: 1 },
  );
});

it('gives rows that differ only in their shape different digests', () => {
  const shapes: Field[][] = [
    ['ab', 'c'],
    ['a', 'bc'],
    ['abc', ''],
    ['abc', null],
    ['', 'abc'],
    [{ lob: 'x' }, 'abc'],
    [{ lob: 'y' }, 'abc'],
  ];
  expect(new Set(shapes.map((row) => String(digestOf([build([row])])))).size).toBe(shapes.length);
});

describe('invalid UTF-8', () => {
  const codes = (fill: (builder: BatchBuilder) => void) => {
    const builder = new BatchBuilder(schema, 'test');
    fill(builder);
    builder.endRow();
    return new Conformer(schema).conform(builder.take()).bad.map(({ problem }) => problem.code);
  };
  const euro = Buffer.from('€');

  it('is found in fields that are valid only when joined', () => {
    expect(
      codes((builder) => [euro.subarray(0, 1), euro.subarray(1)].forEach((part) => builder.addBytes(part))),
    ).toEqual(['INVALID_TEXT']);
  });

  it('is found at the end of a long file, and not in a character that straddles two reads', () => {
    const text = Buffer.from('€'.repeat(500_000));
    const { at } = scratch({ good: text, bad: text.subarray(0, -1) });
    const ofFile = (name: string) =>
      codes((builder) => [name, name].forEach((file) => builder.addLob(Lob.fromFile(at(file)))));
    expect([ofFile('good'), ofFile('bad')]).toEqual([[], ['INVALID_TEXT']]);
  });
});
