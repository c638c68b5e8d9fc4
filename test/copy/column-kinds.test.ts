import { describeOn, postgres, sqlite, type TestDatabase } from '../support/databases';
import { scratch } from '../support/scratch';
import { copied, refused } from './support';

const OWN_TYPES = `
  CREATE TYPE mood AS ENUM ('sad', 'so so'); CREATE TYPE pair AS (a integer, b text);
  CREATE DOMAIN price AS numeric(5,2) CHECK (VALUE > 0); CREATE DOMAIN "Odd Tags" AS text[]`;

/** Two values of each type. */
const POSTGRES_VALUES: Record<string, [string, string]> = {
  smallint: ['-32768', '32767'],
  integer: ['-2147483648', '0'],
  bigint: ['-9223372036854775808', '9007199254740993'],
  real: ['NaN', '1.1754944e-38'],
  float4: ['0.1', '-Infinity'],
  'double precision': ['Infinity', '5e-324'],
  float8: ['NaN', '0.30000000000000004'],
  numeric: ['-Infinity', '123456789012345678901234567890123456789012345.000000000000000000010'],
  'numeric(38,10)': ['NaN', '9999999999999999999999999999.9999999999'],
  'numeric(15,8)': ['0.00000010', '-1234567.50000000'],
  'numeric(5,2)': ['NaN', '1.50'],
  'numeric(3,-2)': ['12300', '0'],
  money: ['12.34', '-92233720368547758.08'],
  boolean: ['true', 'false'],
  text: ['', 'a,"b"\r\n\\.\n😀'],
  'varchar(3)': ['日本語', ' '],
  varchar: ['007', 'NULL'],
  'char(4)': ['a', '    '],
  '"char"': ['x', '1'],
  name: ['a name', ''],
  bytea: ['\\x', '\\x00ff5c'],
  date: ['infinity', '0044-03-15 BC'],
  time: ['24:00:00', '00:00:00.000001'],
  timetz: ['23:59:59.5+05:45', '01:02:03-08'],
  timestamp: ['-infinity', '294276-12-31 23:59:59.999999'],
  'timestamp(0)': ['0001-01-01 00:00:00', '2024-03-31 02:30:00'],
  timestamptz: ['2024-01-01 00:00:00.123456+05:45', '0044-03-15 12:00:00+00 BC'],
  interval: ['-1 year 2 mons -3 days 04:05:06.000007', '0'],
  'interval(0)': ['1 day 100:00:01', '-00:00:01'],
  'interval year to month': ['1 year 2 mons', '0'],
  'interval day to second(2)': ['3 days 00:00:00.25', '1 hour'],
  uuid: ['a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '00000000-0000-0000-0000-000000000000'],
  json: ['{ "a" : 1.0, "a": 9007199254740993 }', '1e400'],
  jsonb: ['{"b": [1.10, null], "a": 9007199254740993}', 'null'],
  jsonpath: ['$.a[*] ? (@ > 1)', '$'],
  xml: ['<?xml version="1.1"?><a b="1"> x </a>', 'text <b/>'],
  inet: ['10.0.0.1', '::1/64'],
  cidr: ['10.0.0.0/8', '::/0'],
  macaddr: ['08:00:2b:01:02:03', '00:00:00:00:00:00'],
  'bit(3)': ['001', '000'],
  varbit: ['', '0010'],
  point: ['(0.1,-2e-300)', '(NaN,Infinity)'],
  polygon: ['((0,0),(1,1),(2,0))', '((0,0))'],
  tsvector: ["'a':1 'b c':2", ''],
  oid: ['4294967295', '0'],
  pg_lsn: ['16/B374D848', '0/0'],
  int4range: ['[1,5)', 'empty'],
  tstzrange: ['["2024-01-01 00:00+02",infinity)', '(,)'],
  daterange: ['[2024-01-01,2024-02-01)', 'empty'],
  'integer[]': ['[0:1][2:3]={{1,NULL},{3,4}}', '{}'],
  'text[]': ['{"a,b","",NULL,"NULL","\\\\\\""}', '{}'],
  'bytea[]': ['{"\\\\x00ff"}', '{NULL}'],
  'float8[]': ['{NaN,-0,1e-320}', '{0.1}'],
  'numeric(5,2)[]': ['{1.50,NaN}', '[2:2]={999.99}'],
  'varchar(2)[]': ['{"é😀"}', '{"a "}'],
  'timestamptz(0)[]': ['{"2024-01-01 00:00:00+02"}', '{infinity}'],
  mood: ['so so', 'sad'],
  'mood[]': ['{"so so"}', '{}'],
  pair: ['(,)', '(1,"a ""b""")'],
  price: ['1.10', '999.99'],
  '"Odd Tags"': ['{a}', '{}'],
};

describeOn(postgres, () => {
  const types = Object.keys(POSTGRES_VALUES);
  const definition = `CREATE TABLE t (id integer PRIMARY KEY, ${types.map((type, at) => `c${at} ${type}`).join(', ')})`;
  const rowsIn = (db: TestDatabase) => db.rows('SELECT * FROM t ORDER BY id');
  const typesIn = (db: TestDatabase) =>
    db.rows(`SELECT attname, format_type(atttypid, atttypmod), attnotnull FROM pg_attribute
      WHERE attrelid = 't'::regclass AND attnum > 0 ORDER BY attnum`);
  let source: TestDatabase;
  let target: TestDatabase;

  beforeAll(async () => {
    [source, target] = [await postgres.create(), await postgres.create()];
    const row = (at: number) => Object.values(POSTGRES_VALUES).map((values) => `'${values[at].replaceAll("'", "''")}'`);
    await source.exec(`${OWN_TYPES}; ${definition}; INSERT INTO t VALUES (0, ${row(0)}), (1, ${row(1)});
      INSERT INTO t (id) VALUES (2)`);
    await target.exec(OWN_TYPES);
  });
  beforeEach(() => target.exec('DROP TABLE IF EXISTS t'));

  it.each(['directly', 'by way of a file'])('creates the same table with the same values, %s', async (way) => {
    const from = way === 'directly' ? source.url : scratch().at('t.csv');
    if (from !== source.url) await copied(source.url, from, { table: 't', verify: true });
    await copied(from, target.url, { table: 't', verify: true });
    expect(await rowsIn(target)).toEqual(await rowsIn(source));
    expect(await typesIn(target)).toEqual(await typesIn(source));
  });

  it('gets every value back from SQLite', async () => {
    const between = await sqlite.create();
    await target.exec(definition);
    await copied(source.url, between.url, { table: 't', verify: true });
    await copied(between.url, target.url, { table: 't', verify: true });
    expect(await rowsIn(target)).toEqual(await rowsIn(source));
  });

  it('keeps the text of a type that the target database lacks', async () => {
    const bare = await postgres.create();
    await copied(source.url, bare.url, { table: 't' });
    expect(await rowsIn(bare)).toEqual(await rowsIn(source));
  });

  it('fills an identity column and advances it, and leaves a generated one to the table', async () => {
    const table = `CREATE TABLE counted (id integer GENERATED ALWAYS AS IDENTITY, n serial, v integer,
      twice integer GENERATED ALWAYS AS (v * 2) STORED)`;
    await source.exec(`${table}; INSERT INTO counted (v) VALUES (5), (6)`);
    await target.exec(table);
    await copied(source.url, target.url, { table: 'counted', verify: true });
    await target.exec('INSERT INTO counted (v) VALUES (7)');
    expect((await target.rows('SELECT * FROM counted ORDER BY 1')).map(String)).toEqual([
      '1,1,5,10',
      '2,2,6,12',
      '3,3,7,14',
    ]);
  });

  it.each([
    ['interval(0)', '1 day 00:00:01', '00:00:01.5'],
    ['interval(1)', '1.5 seconds', '1.25 seconds'],
    ['interval', 'P1DT2H', '00:00:00.0000001'],
    ['interval day', '3 days', '3 days 01:00:00'],
    ['interval year', '2 years', '2 years 3 mons'],
    ['interval hour to minute', '01:02:00', '01:02:03'],
    ['interval(0)[]', '{00:00:01}', '{00:00:01.5}'],
    ['numeric(5,2)[]', '{1.23,NULL}', '{1.23,1.239}'],
    ['timestamp(0)[]', '{"2024-01-01 00:00:01"}', '{"2024-01-01 00:00:00.5"}'],
    ['date[]', '{2024-01-01}', '{2024-01-01 12:00}'],
    ['varchar(2)[]', '{ab}', '{"ab "}'],
    ['daterange', '[2024-01-01,)', '[2024-01-01 12:00,)'],
    ['money', '1.23', '1.239'],
    ['name', 'n'.repeat(63), 'n'.repeat(64)],
    ['"char"', 'a', 'ab'],
  ])('%s takes %s and refuses %s, which it would change', async (type, good, bad) => {
    await target.exec(`CREATE TABLE t (v ${type})`);
    const file = scratch().write('t.csv', ['v', ...[good, bad].map((v) => `"${v.replaceAll('"', '""')}"`)].join('\n'));
    expect(await refused(file, target.url)).toMatchObject({ code: 'VALUE_WOULD_CHANGE', place: { row: 2 } });
  });
});

/** Values of each declaration, in SQL. */
const SQLITE_VALUES: [string, string][] = [
  ['', `1, '1', 1.0, x'31', 'X''31''', '''a''', '', x''`],
  ['INTEGER', `-9223372036854775808, 'word', 1.5, x'00'`],
  ['INT', '9007199254740993, 0'],
  ['UNSIGNED BIG INT', '1'],
  ['REAL', '0.1, 9e999, -9e999, 5e-324, 3'],
  ['DOUBLE PRECISION', `1.5, 'NaN'`],
  ['NUMERIC', `1, 1.5, 1e300, 9007199254740993, 1e-7`],
  ['DECIMAL(5,2)', '1.5, 2, 1.239'],
  ['DECIMAL(10,2)', '1.5, 2, 0.01'],
  ['DECIMAL(30,0)', '9223372036854775807, 1e25'],
  ['TEXT', `'007', '', 'a' || char(13, 10) || '"'`],
  ['CLOB', `'text', x'ff00'`],
  ['VARCHAR(2)', `'longer than declared'`],
  ['BLOB', `x'', x'00ff'`],
  ['MEDIUMBLOB', `'text', 12, x'00'`],
  ['BOOLEAN', '0, 1'],
  ['BOOL', `2, 'true'`],
  ['DATE', `'2024-02-29'`],
  ['DATE', `'2024-02-30', '1 March 2024'`],
  ['DATETIME', `'2024-01-01T12:00:00Z', '2024-01-01 12:00'`],
  ['DATETIME', `'2024-01-01 12:00:00.500'`],
  ['TIMESTAMP', `1700000000, 2460310.5`],
  ['JSON', `'{"a": 1.0}', 12`],
  ['JSON', `'{not json'`],
  ['UUID', `'a0eebc99'`],
  ['TEXT', 'NULL'],
];

describe('sqlite', () => {
  const dump = (db: TestDatabase, at: number) => db.rows(`SELECT typeof(v), quote(v) FROM t${at} ORDER BY rowid`);
  const declaration = (db: TestDatabase, at: number) => db.rows(`SELECT type FROM pragma_table_info('t${at}')`);
  let source: TestDatabase;

  beforeAll(async () => {
    source = await sqlite.create();
    const tables = SQLITE_VALUES.map(
      ([type, values], at) =>
        `CREATE TABLE t${at} (v ${type}); INSERT INTO t${at} VALUES (${values.replace(/, (?!10\))/g, '), (')}), (NULL)`,
    );
    await source.exec(`BEGIN; ${tables.join(';')}; COMMIT`);
  });

  it.each(SQLITE_VALUES.map((each, at) => [...each, at] as const))(
    'keeps the values and storage classes of %s (%s)',
    async (_, __, at) => {
      const [direct, restored, file] = [await sqlite.create(), await sqlite.create(), scratch().at('t.csv')];
      const options = { table: `t${at}`, verify: true };
      await copied(source.url, direct.url, options);
      await copied(source.url, file, options);
      await copied(file, restored.url, options);
      for (const target of [direct, restored]) {
        expect(await dump(target, at)).toEqual(await dump(source, at));
        expect(await declaration(target, at)).toEqual(await declaration(source, at));
      }
    },
  );

  describeOn(postgres, () => {
    it('takes every such table, with mixed values as their text, or as their bytes where some are blobs', async () => {
      const target = await postgres.create();
      await copied(source.url, target.url, { verify: true });
      const bytes = ['-9223372036854775808', 'word', '1.5', '\0'].map((text) => Buffer.from(text));
      expect((await target.rows('SELECT v FROM t1')).flat()).toEqual([...bytes, null]);
      expect((await target.rows('SELECT v FROM t16')).flat()).toEqual(['2', 'true', null]);
    });

    it('leaves out a key that holds NULL', async () => {
      const [loose, target] = [await sqlite.create(), await postgres.create()];
      await loose.exec(`CREATE TABLE t (k TEXT PRIMARY KEY); INSERT INTO t VALUES (NULL), (NULL), ('a')`);
      expect((await copied(loose.url, target.url)).written).toBe(3);
    });
  });

  it('copies STRICT, WITHOUT ROWID and generated columns', async () => {
    const [from, to] = [await sqlite.create(), await sqlite.create()];
    await from.exec(`CREATE TABLE t (a TEXT, b INT, v ANY, twice INT AS (b * 2), PRIMARY KEY (b, a)) STRICT, WITHOUT ROWID;
      INSERT INTO t VALUES ('x', 1, '007'), ('y', 2, 7)`);
    await copied(from.url, to.url);
    expect((await to.rows('SELECT a, quote(v), twice FROM t')).map(String)).toEqual(["x,'007',2", 'y,7,4']);
    expect(await to.rows(`SELECT name FROM pragma_table_info('t') WHERE pk ORDER BY pk`)).toEqual([['b'], ['a']]);
  });
});
