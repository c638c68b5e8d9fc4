// stored-marks.json has the target database and the reject folder that lobport 0.1.1 left when this job stopped at line 75.
import fs from 'node:fs';
import path from 'node:path';
import { parse } from 'csv-parse/sync';
import { DDL, Selector, from } from '../../src';
import { openSqlite } from '../support/databases';
import { run } from '../support/jobs';
import { scratch } from '../support/scratch';
import { csv, file, ids, idsIn, into, statuses } from './support';

it('goes on from the marks and the rejects of an earlier release', async () => {
  const { folder, at, write, read } = scratch({ 'in.csv': csv(100, { 7: 'x,y', 75: 'z,y' }) });
  const stored = fs.readFileSync(path.join(__dirname, 'stored-marks.json'), 'utf8').replaceAll('/FOLDER', folder);
  const { statements, files } = JSON.parse(stored) as { statements: string[]; files: Record<string, string> };
  const [source, target] = [openSqlite(at('source.db')), openSqlite(at('target.db'))];
  await source.exec("CREATE TABLE a (id INTEGER PRIMARY KEY, note TEXT); INSERT INTO a VALUES (1, 'one'), (2, 'two')");
  await target.exec(statements.join(';'));
  for (const [name, content] of Object.entries(files)) write(name, content);

  // The keys of marks are made from absolute paths, so this folder is given the name that the stored ones know.
  const placed = <O extends object>(operator: O) => ({
    ...operator,
    identity: (operator as { identity: string }).identity.replaceAll(folder, '/FOLDER'),
  });
  const a = placed(Selector({ database: source.url, table: 'a' }));
  const steps = [
    placed(DDL({ database: target.url, statements: 'CREATE TABLE audit (id INTEGER)' })),
    from(a).to(placed(into(target, { table: 'appended' }))),
    placed(DDL({ database: target.url, statements: 'INSERT INTO audit SELECT id FROM appended' })),
    from(a).to(placed(into(target, { table: 'replaced', mode: 'replace' }))),
    from(placed(file(at('in.csv'))))
      .where(({ id }) => id !== 5)
      .to(placed(into(target))),
  ];
  const report = await run(steps, { maxRejects: 2, rejectDirectory: folder });

  expect(statuses(report).slice(0, 3)).toEqual(['finished-earlier', 'finished-earlier', 'finished-earlier']);
  expect(report.steps[4]).toMatchObject({ read: 40, targets: [{ earlier: { read: 60 } }] });
  for (const table of ['appended', 'audit', 'replaced']) expect(await idsIn(target, table)).toEqual([1, 2]);
  expect(await idsIn(target)).toEqual(ids(100).filter((id) => ![5, 7, 75].includes(id)));
  expect(parse(read('test-step-5.rejects/rows.csv'), { from: 2 })).toEqual([
    ['x', 'y'],
    ['z', 'y'],
  ]);
  expect(await target.tables()).not.toContain('lobport_log');
});
