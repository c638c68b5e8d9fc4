import fs from 'node:fs';
import { Lob, defineSchema } from '../../src';
import { BatchBuilder } from '../../src/engine/batch-builder';
import { Conformer, type TargetColumn } from '../../src/engine/conform';
import { piecewise } from '../../src/schema/values/verdict';
import { scratch } from '../support/scratch';

const MIB = 1024 * 1024;
const STRAY = { code: 'VALUE_WOULD_CHANGE', message: 'It holds an exclamation mark.', remedy: 'Remove it.' };
const noStray = () => (bytes: Buffer, start: number, end: number) =>
  bytes.subarray(start, end).includes('!') ? STRAY : undefined;

function conformFile(content: string, from: string, to: string, traits: Partial<TargetColumn> = {}) {
  const builder = new BatchBuilder(defineSchema(`v ${from}`), 'test');
  builder.addLob(Lob.fromFile(scratch().write('value', content)));
  builder.endRow();
  return new Conformer({ columns: [{ ...defineSchema(`v ${to}`).columns[0], ...traits }] }).conform(builder.take());
}

it.each([
  [12, 'whole', '!', ['VALUE_WOULD_CHANGE']],
  [12, 'whole', '', []],
  [17, 'whole', '', ['VALUE_TOO_LARGE_TO_CHECK']],
  [17, 'in pieces', '!', ['VALUE_WOULD_CHANGE']],
  [17, 'in pieces', '', []],
])('judges a file of %i MiB by a check that takes it %s, where it ends in "%s"', (size, way, last, codes) => {
  const check = way === 'whole' ? noStray() : piecewise(noStray());
  const { bad } = conformFile('a'.repeat(size * MIB) + last, 'CLOB', 'CLOB', { check });
  expect(bad.map(({ problem }) => problem.code)).toEqual(codes);
});

it.each(['CLOB', 'ANY'])('leaves a large %s that needs no check in its file', (from) => {
  const value = conformFile('a'.repeat(17 * MIB), from, 'CLOB').batch.field(0, 0) as Lob;
  expect(fs.statSync(value.path as string).size).toBe(17 * MIB);
});

it('gives a binary column the bytes of a large blob of an ANY column, or refuses the row', () => {
  const literal = (bytes: number) => `X'${'ff'.repeat(bytes)}'`;
  const value = conformFile(literal(2 * MIB), 'ANY', 'BLOB').batch.field(0, 0) as Lob;
  expect(value.bytes().equals(Buffer.alloc(2 * MIB, 0xff))).toBe(true);
  expect(conformFile(literal(9 * MIB), 'ANY', 'BLOB').bad[0].problem.code).toBe('VALUE_TOO_LARGE_TO_CHECK');
});

it("gives a column's own remedy for a value that is too long", () => {
  const { bad } = conformFile('abc', 'BLOB', 'BLOB(2)', { tooLongRemedy: 'Use a larger kind.' });
  expect(bad[0].problem).toMatchObject({ code: 'VALUE_TOO_LONG', remedy: 'Use a larger kind.' });
});
