import { copy, verify } from '../../src';
import { copied, refused } from '../copy/support';
import { describeOn, postgres } from '../support/databases';
import { lines, load, sqliteWith } from './support';

it.each([
  ['DECIMAL(9,2)', 'NaN'],
  ['NUMERIC', 'NaN'],
  ['REAL', '-0.0'],
  ['REAL_OR_NAN', '-0'],
  ['MONEY', '1e999999'],
])('refuses a value that a column declared %s would change: %s', async (type, value) => {
  const db = await sqliteWith(`CREATE TABLE t (v ${type})`);
  expect((await load(db, ['v', value, '-0.5'])).rejected).toEqual(['VALUE_WOULD_CHANGE']);
  expect(await lines(db, 'SELECT v FROM t')).toEqual(['-0.5']);
});

it('keeps the sign of a zero in a column with no type, and tells it in a comparison', async () => {
  const [source, target] = [await sqliteWith('CREATE TABLE t (v); INSERT INTO t VALUES (-0.0)'), await sqliteWith('')];
  await copied(source.url, target.url, { verify: true });
  expect(await lines(target, 'SELECT atan2(v, -1) < 0 FROM t')).toEqual(['1']);
  await target.exec('UPDATE t SET v = 0.0');
  expect((await verify(source.url, target.url, { table: 't' })).equal).toBe(false);
});

describe.each([
  ['UTF-16le', 'FFFE6100FFFFFEFF', '00D8'],
  ['UTF-16be', 'FEFF0061FFFFFFFE', 'D800'],
])('a file in %s', (encoding, units, halfOfPair) => {
  const table = `PRAGMA encoding = '${encoding}'; CREATE TABLE t (v TEXT)`;

  it('takes and gives every character', async () => {
    const [db, back] = [await sqliteWith(table), await sqliteWith('')];
    await load(db, ['v', '\uFEFFa\uFFFF\uFFFE']);
    expect(await lines(db, 'SELECT hex(v) FROM t')).toEqual([units]);
    await copied(db.url, back.url);
    expect(await lines(back, 'SELECT hex(v) FROM t')).toEqual(['EFBBBF61EFBFBFEFBFBE']);
  });

  it('has no text in half of a surrogate pair', async () => {
    const db = await sqliteWith(`${table}; INSERT INTO t VALUES (CAST(x'${halfOfPair}${units}' AS TEXT))`);
    expect(await refused(db.url, (await sqliteWith('')).url)).toMatchObject({ code: 'INVALID_TEXT' });
  });
});

describeOn(postgres, (kind) => {
  const MIXED = `('abc'), (x'00ff'), ('X''00'''), ('12'), (12), (CAST(x'27ff27' AS TEXT))`;
  const MIXED_BYTES = ['616263', '00ff', '5827303027', '3132', '3132', '27ff27'];

  it.each([
    ['mixed classes', 'BLOB', MIXED, 'CREATE TABLE t (v bytea)', MIXED_BYTES],
    ['mixed classes, in a new table', 'BLOB', MIXED, 'SELECT 1', MIXED_BYTES],
    ['text that is not UTF-8', 'TEXT', `(CAST(x'e9' AS TEXT))`, 'CREATE TABLE t (v bytea)', ['e9']],
  ])('gives bytea the bytes of %s', async (_, type, values, definition, bytes) => {
    const [source, target] = [
      await sqliteWith(`CREATE TABLE t (v ${type}); INSERT INTO t VALUES ${values}`),
      await kind.create(),
    ];
    await target.exec(definition);
    await copied(source.url, target.url, { verify: true });
    expect(await lines(target, "SELECT encode(v, 'hex') FROM t")).toEqual(bytes);
  });

  it('gives other columns the content of a mixed value, or refuses it', async () => {
    const source = await sqliteWith(`CREATE TABLE t (v, f);
      INSERT INTO t VALUES (x'6869', 1e300), ('a', 2), (x'ff', 3), ('b', 9007199254740993)`);
    const target = await kind.create();
    await target.exec('CREATE TABLE t (v text, f float8)');
    const report = await copy(source.url, target.url, {
      maxRejects: 2,
      rejectDirectory: `${source.url.slice(7)}.rejects`,
    });
    expect(report.steps[0].targets[0].rejects.map(({ code }) => code)).toEqual(['INVALID_TEXT', 'VALUE_WOULD_CHANGE']);
    expect(await lines(target, 'SELECT * FROM t')).toEqual(['hi,1e+300', 'a,2']);
  });
});
