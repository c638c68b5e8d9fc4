import { spawnSync } from 'node:child_process';
import { defineSchema } from '../../src';
import { sendRows } from '../../src/databases/sqlite/row-sender';
import { BatchBuilder } from '../../src/engine/batch-builder';
import { COMMAND } from '../support/jobs';
import { scratch } from '../support/scratch';

const csv = (rows: number, value: string) =>
  `id,v\n${Array.from({ length: rows }, (_, id) => `${id},${value}\n`).join('')}`;

/** A limit on the size of files makes writes fail as they do on a full disk. */
it.each([
  ['as a target is made', 0, ['copy', 'a.csv', 'sqlite:t.db']],
  ['as it is loaded', 400, ['copy', 'a.csv', 'sqlite:t.db']],
  ['in a comparison', 0, ['verify', 'a.csv', 'b.csv']],
])('says DISK_FULL, and leaves nothing, where the disk fills %s', (_, blocks, args) => {
  const { folder, files } = scratch({ 'a.csv': csv(20_000, 'a'.repeat(30)), 'b.csv': csv(1, 'b') });
  const { status, stderr } = spawnSync(
    'sh',
    ['-c', `ulimit -f ${blocks}; exec "$@"`, 'sh', process.execPath, COMMAND, ...args],
    {
      cwd: folder,
      env: { ...process.env, LOBPORT_TMPDIR: folder },
      encoding: 'utf8',
    },
  );
  expect([status, /^error (\w+)/m.exec(stderr)?.[1], files()]).toEqual([12, 'DISK_FULL', ['a.csv', 'b.csv']]);
});

it('hands wide rows to the writing thread in a few buffers that it uses again', async () => {
  const [width, rows] = [1500, 1000];
  const builder = new BatchBuilder(
    defineSchema(Array.from({ length: width }, (_, at) => `c${at} INTEGER`).join()),
    'wide',
  );
  for (let row = 0; row < rows; row++) {
    for (let column = 0; column < width; column++) builder.addScaled(row);
    builder.endRow();
  }
  const buffers = new Set<ArrayBufferLike>();
  const lastValues: number[] = [];
  await sendRows(builder.take(), 0, async ({ memory, starts, lengths }) => {
    for (const buffer of [memory, starts.buffer, lengths.buffer]) buffers.add(buffer);
    for (let field = width - 1; field < starts.length; field += width) {
      lastValues.push(Number(String(Buffer.from(memory, starts[field], lengths[field]))));
    }
    return [];
  });
  expect(lastValues).toEqual([...Array(rows).keys()]);
  expect([...buffers].map(String)).toEqual(Array(Math.min(buffers.size, 3)).fill('[object SharedArrayBuffer]'));
});
