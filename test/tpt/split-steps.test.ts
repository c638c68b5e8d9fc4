import { codesOf, job, scriptWith } from './scripts';

const selecting = (table: string) => `$SELECTOR ATTR (SelectStmt = 'SEL id FROM ${table};')`;

it.each([
  ['a table that the first target changes', selecting('Sales.Queue'), ['UNSUPPORTED']],
  ['standard input', "$FILE_READER(s) ATTR (FileName = '-', Format = 'Delimited')", ['UNSUPPORTED']],
  ['a table that only the last target changes', selecting('sales.archive'), []],
  ['a table of the same name in another database', selecting('stage.queue'), []],
])('with a CASE among several targets, checks a source that is %s', (_, producer, errors) => {
  const script = job(`DEFINE SCHEMA s (id VARCHAR(9));
    APPLY ('DELETE FROM sales.queue WHERE id = :id;') TO OPERATOR ($UPDATE),
      CASE WHEN id > 0 THEN 'INSERT INTO sales.archive VALUES (:id);' END TO OPERATOR ($UPDATE)
    SELECT * FROM OPERATOR (${producer});`);
  expect(codesOf(scriptWith(script).check({ database: 'sqlite:test.db' }))).toEqual(errors);
});
