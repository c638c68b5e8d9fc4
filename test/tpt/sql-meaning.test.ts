// Teradata SQL that SQLite or PostgreSQL would run with another meaning. The expected values follow Teradata's manuals.
import { DDL, Selector } from '../../src';
import { translateSql } from '../../src/scripts/tpt/translate-sql';
import { describeEachDatabase, type TestDatabase } from '../support/databases';
import { attempt, collect, run } from '../support/jobs';

const TABLES = [
  'CREATE TABLE t (id INTEGER, d DATE, e DATE, ts TIMESTAMP(6), n DECIMAL(9,2), big DECIMAL(30,2), v VARCHAR(9))',
  `INS t (1, DATE '2024-01-31', DATE '2023-12-25', TIMESTAMP '2024-01-31 23:30:00.000000', 7, 10, 'a\\b')`,
  `INS t (2, DATE '2024-03-01', NULL, TIMESTAMP '2024-03-01 00:00:00.500000', 0.1, 9, 'A*')`,
  'CREATE TABLE recent (id INTEGER, d DATE)',
  ...[0, 1, 3].map((days) => `INS recent (${days}, CURRENT_DATE - ${days})`),
];

describeEachDatabase((kind) => {
  let db: TestDatabase;
  const ddl = (...sql: string[]) =>
    DDL({ database: db.url, statements: sql.flatMap((each) => translateSql(each, db.url).split(';\n')) });
  const select = async (sql: string) =>
    (await collect(Selector({ database: db.url, query: translateSql(sql, db.url) })))
      .map((row) => Object.values(row).map(String).join('|'))
      .join(' ');
  beforeAll(async () => {
    db = await kind.create();
    await run(ddl(...TABLES));
  });

  it.each([
    ['d + 1', '2024-02-01'],
    ['30 + d - 1', '2024-02-29'],
    ['d - 2 * id', '2024-01-29'],
    ['d - e', '37'],
    ['(d - e) + 1', '38'],
    ["DATE '2024-03-01' - 1", '2024-02-29'],
    ['CAST(ts AS DATE) + 1', '2024-02-01'],
    ['CASE WHEN id = 1 THEN d + 1 END + 1', '2024-02-02'],
    ['(SEL MAX(d) - 1 FROM t)', '2024-02-29'],
    ["CAST(d AS DATE) + INTERVAL '1' DAY", '2024-02-01'],
    ["CAST(d AS DATE) + INTERVAL -'1' MONTH", '2023-12-31'],
    ["CAST(d AS DATE) + 2 * INTERVAL '1' YEAR", '2026-01-31'],
    ["CAST(ts + INTERVAL '45' MINUTE AS DATE)", '2024-02-01'],
    ["CAST(ts - INTERVAL '-1 01:00' DAY(2) TO MINUTE AS DATE)", '2024-02-02'],
    ["ADD_MONTHS(DATE '2024-01-31', 1)", '2024-02-29'],
    ['CAST(ADD_MONTHS(d, -13) AS DATE)', '2022-12-31'],
    ['CAST(1240229 AS DATE)', '2024-02-29'],
    ["CAST(DATE '2024-02-29' AS INTEGER)", '1240229'],
    ["DATE '2024-02-29' / 100", '12402'],
    ["'x' || id + 1", 'x2'],
    ['7 / 2', '3'],
    ['CAST(id + 6 AS INTEGER) / 2', '3'],
    ['CAST(n AS FLOAT) / 2', '3.5'],
    ["CONCAT('a', NULL)", 'null'],
    ['GREATEST(id, NULL, 3)', 'null'],
    ['LEAST(id, 3)', '1'],
    ['id - -1e0 * .5', '1.5'],
  ])('gives for %s the value %s', async (expression, expected) => {
    expect(await select(`SEL ${expression} AS x FROM t WHERE id = 1`)).toBe(expected);
  });

  it.each([
    ["d + 1 = DATE '2024-02-01'", '1'],
    ['e + 1 IS NULL', '2'],
    ["d > DATE '2024-03-01' - INTERVAL '1' DAY", '2'],
    ["d + INTERVAL '1' DAY > d AND ADD_MONTHS(d, 1) < DATE '2024-03-01'", '1'],
    ["ts = DATE '2024-01-31'", '1'],
    ["ts BETWEEN DATE '2024-01-01' AND DATE '2024-03-01'", '1 2'],
    ["ts NOT IN (DATE '2024-01-31', DATE '2024-01-30')", '2'],
    ["ts <= TIMESTAMP '2024-01-31 23:30:00'", '1'],
    ['CAST(d AS DATE) > 1240201', '2'],
    ['n + 0.2 = 0.3', '2'],
    ['big > 9', '1'],
    ["v LIKE 'a%'", '1'],
    ["v LIKE 'a\\_'", '1'],
    ["v NOT LIKE '_*'", '1'],
    ["v || '%' LIKE '__!%' ESCAPE '!'", '2'],
    ['v LIKE v', '1 2'],
  ])('finds where %s the rows %s', async (condition, expected) => {
    expect(await select(`SEL id FROM t WHERE ${condition} ORDER BY id`)).toBe(expected);
  });

  it.each([
    // A run across midnight moves the row of yesterday out, so that row is not asked for.
    ['SEL id FROM recent WHERE d >= CURRENT_DATE - 1 AND id <> 1', '0'],
    ['SEL id FROM recent WHERE d < DATE - 2 AND id <> 1', '3'],
    ['SEL COUNT(*) AS x FROM recent WHERE d BETWEEN ADD_MONTHS(DATE, -1) AND DATE AND DATE - d < 9', '3'],
    ['SEL TOP 1 id FROM t ORDER BY e', '2'],
    ['SEL TOP 1 id FROM t ORDER BY e DESC, id', '1'],
    ['SEL SUM(id) OVER (ORDER BY id) AS x FROM t', '3 3'],
    ['SEL SUM(id) OVER (ORDER BY id ROWS UNBOUNDED PRECEDING) AS x FROM t ORDER BY 1', '1 3'],
  ])('reads with %s', async (sql, expected) => expect(await select(sql)).toBe(expected));

  // Where only one of the databases can keep the meaning, the other must refuse.
  it.each([
    ['SEL id FROM t WHERE d > 1240201', 'sqlite', '2'],
    ['SEL d / 100 AS x FROM t WHERE id = 1', 'sqlite', '12401'],
    ["SEL d + INTERVAL '1' DAY AS x FROM t WHERE id = 1", 'sqlite', '2024-02-01'],
    ['SEL id FROM t WHERE n / 2 = 3.5', 'postgres', '1'],
    ['SEL EXTRACT(DAY FROM d) / 2 AS x FROM t WHERE id = 1', 'postgres', '15'],
    ["SEL REGEXP_REPLACE('aa', 'a', 'b') AS x", 'postgres', 'bb'],
    ["SEL SUBSTR('abc', -1, 3) AS x", 'postgres', 'a'],
    ['SEL 1 AS x UNION SEL 2 INTERSECT SEL 3', 'postgres', '1'],
    ['SEL ts + 1 AS x FROM t', 'neither', ''],
    ['SEL (d - e) DAY FROM t', 'neither', ''],
    ['SEL TRUNC(CURRENT_DATE) AS x', 'neither', ''],
    ["SEL '0A'XB", 'neither', ''],
  ])('keeps the meaning of %s on %s, and refuses it elsewhere', async (sql, keeper, expected) => {
    if (kind.name === keeper) expect(await select(sql)).toBe(expected);
    else await expect(select(sql)).rejects.toThrow();
  });

  it('changes dates in an UPDATE', async () => {
    await run(ddl('CT moved (d DATE, k INTEGER)', "INS moved (DATE '2023-12-31', 5)"));
    await run(ddl("UPD moved SET d = d + INTERVAL '1' DAY, k = 1240101 WHERE k = 5", 'UPD moved SET d = d + 31'));
    expect(await db.rows('SELECT d, k FROM moved')).toEqual([['2024-02-01', '1240101']]);
  });

  if (kind.name === 'postgres') {
    it('copies the key of a table with the table', async () => {
      await run(ddl('CT keyed (k INTEGER) UNIQUE PRIMARY INDEX (k)', 'INS keyed (1)', 'CT twin AS keyed WITH DATA'));
      expect((await attempt(ddl('INS twin (1)'))).error?.code).toBe('DUPLICATE_KEY');
      expect(await db.rows('SELECT k FROM twin')).toEqual([['1']]);
    });
  }

  it('keeps duplicate rows out of a wide SET table', async () => {
    const insert = `INS wide (NULL, '${'x'.repeat(5000)}')`;
    await run(ddl('CREATE SET TABLE wide (a INTEGER, b VARCHAR(9000))', insert, "INS wide (NULL, 'y')"));
    expect((await attempt(ddl(insert))).error?.message).toMatch(/constraint/);
    expect(await db.rows('SELECT COUNT(*) FROM wide')).toEqual([['2']]);
  });

  it('keeps duplicate rows out of a SET table that is made from a query, or refuses to make it', async () => {
    const create = 'CREATE SET TABLE ones AS (SEL 1 AS a FROM t) WITH DATA';
    if (kind.name === 'sqlite') return expect(() => ddl(create)).toThrow('SET TABLE');
    await run(ddl(create));
    expect((await attempt(ddl('INS ones (1)'))).error?.message).toMatch(/constraint/);
    expect(await db.rows('SELECT a FROM ones')).toEqual([['1']]);
  });
});
