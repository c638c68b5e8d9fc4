import { codesOf, job, scriptWith } from './scripts';

const ddl = (sql: string, database: string) =>
  `APPLY '${sql}' TO OPERATOR ($DDL ATTR (WorkingDatabase = '${database}'));`;
const copy = `APPLY $INSERT 't' TO OPERATOR ($LOAD ATTR (WorkingDatabase = 'b'))
  SELECT * FROM OPERATOR ($EXPORT ATTR (WorkingDatabase = 'a', SelectStmt = 'SEL * FROM t'));`;

it.each([
  [ddl('DEL t', 'a') + ddl('DEL T', 'b'), ['UNSUPPORTED']],
  [ddl('DEL t; DATABASE b; DEL t', 'a'), ['UNSUPPORTED']],
  [ddl('DEL t; DEL a.t', 'a'), ['UNSUPPORTED']],
  [copy, ['UNSUPPORTED']],
  [ddl('DEL t', 'a') + ddl('DEL u; DEL b.t; DATABASE A; DEL t', 'b'), []],
])('refuses a script whose tables a substitute database would confuse: %s', async (steps, codes) => {
  const script = scriptWith(job(steps));
  expect(codesOf(await script.check({ database: 'sqlite:test.db' }))).toEqual(codes);
  expect(codesOf(await script.check())).toEqual([]);
});
