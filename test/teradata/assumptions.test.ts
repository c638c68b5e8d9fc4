// What the adapter relies on and the vendor's documentation does not settle, asked of the driver directly.
// `npm test` runs these on the double, which only shows that they execute. docs/teradata.md lists them by name.
import { CREATE_STAGING } from '../../src/databases/teradata/staging';
import { connect, teradata, type Direct, type TeradataDatabase } from './kind';

const FAKE = '{fn teradata_fake_result_sets}';
const as = (position: number, type: string) => `{fn teradata_parameter(${position}, ${type})}`;
const failing = (code: number) => new RegExp(String.raw`\[Teradata Database\][^\n]*\[Error ${code}\]`);

let db: TeradataDatabase;
let direct: Direct;
let run: Direct['run'];

beforeEach(async () => {
  db = await teradata.create();
  direct = connect(db.url);
  ({ run } = direct);
  run('SET SESSION CHARACTER SET UNICODE PASS THROUGH ON');
});

const table = (columns: string, rest = '') => run(`CREATE MULTISET TABLE t (id INTEGER NOT NULL, ${columns}) ${rest}`);
const keyedTable = (columns: string) => table(`${columns}, PRIMARY KEY (id)`);
const ask = (escape: string, sql: string) => String(run(`{fn teradata_nativesql}{fn teradata_${escape}}${sql}`)[0][0]);

/** Each result's count and rows. */
function batch(sql: string, rows: unknown[][]) {
  const { cursor } = direct;
  cursor.executemany(sql, rows);
  const results = [];
  do results.push({ count: Number(cursor.rowcount), rows: cursor.description?.length ? cursor.fetchall() : [] });
  while (cursor.nextset());
  return results;
}

/** The first row of a query with locators, which last as long as the test. */
function located(sql: string) {
  const cursor = direct.connection.cursor();
  cursor.execute(`{fn teradata_lobselect(S)}${FAKE}${sql}`);
  const types = JSON.parse(cursor.fetchone()[7]).map((facts: { TypeName: string }) => facts.TypeName);
  cursor.nextset();
  return { types, row: cursor.fetchone() };
}

function fastload(sql: string, rows: unknown[][]) {
  direct.connection.autocommit = false;
  direct.cursor.executemany(sql, rows);
  const afterBatch = ask('get_errors', sql);
  direct.connection.commit();
  const afterCommit = ask('get_errors', sql);
  direct.connection.autocommit = true;
  return { afterBatch, afterCommit };
}

describe('metadata', () => {
  it('a prepared query gives each type, size, scale and character set', () => {
    table(
      'a VARCHAR(7) CHARACTER SET LATIN, b CHAR(3) CHARACTER SET UNICODE, c CLOB(900) CHARACTER SET UNICODE, d BLOB(800), ' +
        'e DECIMAL(9,2), f TIMESTAMP(3) WITH TIME ZONE, g INTERVAL DAY(3) TO SECOND(2), h PERIOD(TIMESTAMP(1)), i NUMBER',
    );
    const query = 'SELECT id AS k, a, b, c, d, e, f, g, h, i FROM t';
    const facts = JSON.parse(run(`{fn teradata_rpo(S)}${FAKE}${query}`)[0][7] as string);
    expect(facts).toMatchObject([
      { AsClauseName: 'k', TypeName: 'INTEGER', MayBeNull: false },
      { Name: 'a', TypeName: 'VARCHAR', MaxCharacterCount: 7, ServerCharsetCode: 1, MayBeNull: true },
      { TypeName: 'CHAR', MaxCharacterCount: 3, ServerCharsetCode: 2 },
      { TypeName: 'CLOB', MaxCharacterCount: 900 },
      { TypeName: 'BLOB', ByteCount: 800 },
      { TypeName: 'DECIMAL', Precision: 9, Scale: 2 },
      { TypeName: 'TIMESTAMP WITH TIME ZONE', Scale: 3, Format: expect.stringMatching(/^YYYY-MM-DDBHH:MI:SS/) },
      { TypeName: 'INTERVAL DAY TO SECOND', IntervalDigits: 3, Scale: 2 },
      { TypeName: 'PERIOD(TIMESTAMP)', Scale: 1 },
      { TypeName: 'NUMBER' },
    ]);
    expect(facts[9].Precision >= 1 && facts[9].Precision <= 38).toBe(false);
  });

  it('the dictionary shows keys, identity columns and UPPERCASE', () => {
    keyedTable('n INTEGER GENERATED ALWAYS AS IDENTITY, u VARCHAR(5) UPPERCASE');
    const mine = `DatabaseName = '${db.name.toUpperCase()}' (NOT CASESPECIFIC) AND TableName = 'T' (NOT CASESPECIFIC)`;
    const first = (sql: string) => run(sql)[0].map((cell) => String(cell).trim());
    expect(first(`SELECT IndexNumber, IndexType, UniqueFlag FROM DBC.IndicesV WHERE ${mine}`)).toEqual(['1', 'K', 'Y']);
    expect(first(`SELECT IdColType FROM DBC.ColumnsV WHERE ${mine} AND ColumnName = 'n'`)).toEqual(['GA']);
    expect(first(`SELECT UpperCaseFlag FROM DBC.ColumnsV WHERE ${mine} AND ColumnName = 'u'`)).toEqual(['U']);
  });

  it('errors carry the numbers for a missing table, an existing one, a duplicate, truncation and LATIN', () => {
    expect(() => run('SELECT * FROM t')).toThrow(failing(3807));
    keyedTable('v VARCHAR(2) CHARACTER SET LATIN');
    expect(() => keyedTable('v INTEGER')).toThrow(failing(3803));
    run("INSERT INTO t VALUES (1, 'a')");
    expect(() => run("INSERT INTO t VALUES (1, 'b')")).toThrow(failing(2801));
    expect(() => run('INSERT INTO t VALUES (2, ?)', ['abc'])).toThrow(failing(3996));
    expect(() => run('INSERT INTO t VALUES (2, ?)', ['日'])).toThrow(failing(6706));
  });
});

describe('binds', () => {
  it('VARBYTE and BLOB parameters take NULL and empty values', () => {
    table('v VARBYTE(9), b BLOB');
    run(`${as(1, 'VARBYTE(9)')}${as(2, 'VARBYTE(64000)')}INSERT INTO t VALUES (1, ?, ?)`, [null, new Uint8Array()]);
    run(`${as(1, 'VARBYTE(9)')}${as(2, 'BLOB')}INSERT INTO t VALUES (2, ?, ?)`, [new Uint8Array(), null]);
    const lengths = run('SELECT BYTES(v), BYTES(b) FROM t ORDER BY id');
    expect(lengths.flat().map(String)).toEqual(['null', '0', '0', 'null']);
  });

  it('a CLOB parameter past 32,000 characters is stored whole, in a CLOB or a VARCHAR', () => {
    table('c CLOB CHARACTER SET UNICODE, v VARCHAR(50000) CHARACTER SET LATIN');
    const text = 'é'.repeat(40_000);
    run(`${as(1, 'CLOB')}${as(2, 'CLOB')}INSERT INTO t VALUES (1, ?, ?)`, [text, text]);
    expect(run('SELECT c, CAST(v AS CLOB) FROM t')).toEqual([[text, text]]);
  });

  it('a date is bound as its integer, whatever the FORMAT', () => {
    table("d DATE FORMAT 'DD/MM/YYYY'");
    batch(`${as(2, 'INTEGER')}INSERT INTO t VALUES (?, CAST(? AS DATE))`, [
      [1n, -18_989_899n],
      [2n, 1_240_229n],
    ]);
    expect(run('SELECT d FROM t ORDER BY id').flat()).toEqual(['0001-01-01', '2024-02-29']);
  });

  it('decimals and timestamps are cast from text exactly, in the time zone of the session', () => {
    table('n DECIMAL(38,10), s TIMESTAMP(6)');
    const row = ['1234567890123456789012345678.0123456789', '2024-03-10 02:30:00.123456'];
    run('INSERT INTO t VALUES (1, CAST(? AS DECIMAL(38,10)), CAST(? AS TIMESTAMP(6)))', row);
    expect(run('SELECT n, s FROM t')).toEqual([row]);
  });

  it('intervals and periods are bound and returned as text', () => {
    table('i INTERVAL DAY(3) TO SECOND(2), p PERIOD(DATE)');
    const row = ['-123 04:05:06.78', '2024-01-01,2024-02-01'];
    run(`${as(1, 'INTERVAL DAY(3) TO SECOND(2)')}${as(2, 'PERIOD(DATE)')}INSERT INTO t VALUES (1, ?, ?)`, row);
    expect(run('SELECT i, p FROM t')).toEqual([row]);
  });
});

describe('batches', () => {
  it('a batch of INSERTs with a bad row fails, and a rollback undoes it', () => {
    keyedTable('v VARCHAR(40)');
    direct.connection.autocommit = false;
    expect(() => batch('INSERT INTO t (id) VALUES (?)', [[1n], [1n], [2n]])).toThrow(failing(2801));
    direct.connection.rollback();
    expect(run('SELECT id FROM t')).toEqual([]);
  });

  it('a request of INSERTs and a SELECT is undone whole, and leaves the transaction', () => {
    keyedTable('v VARCHAR(40)');
    direct.connection.autocommit = false;
    run('INSERT INTO t (id) VALUES (40)');
    const ids = Array.from({ length: 64 }, (_, id) => BigInt(id));
    expect(() => run(`${'INSERT INTO t (id) VALUES (?); '.repeat(64)}SELECT 1`, ids)).toThrow(failing(2801));
    direct.connection.commit();
    expect(run('SELECT id FROM t')).toEqual([[40]]);
  });

  it('a failed batch of 16,383 upserts and under 1 MB is undone whole, and leaves the transaction', () => {
    keyedTable('v INTEGER, CHECK (v < 16382)');
    direct.connection.autocommit = false;
    run('INSERT INTO t VALUES (0, -1)');
    const rows = Array.from({ length: 16_383 }, (_, id) => Array<bigint>(4).fill(BigInt(id)));
    expect(() => batch('UPDATE t SET v = ? WHERE id = ? ELSE INSERT INTO t VALUES (?, ?)', rows)).toThrow(
      failing(5317),
    );
    direct.connection.commit();
    expect(run('SELECT v FROM t')).toEqual([[-1]]);
  });

  it('a value that is refused undoes its request, and not the transaction', () => {
    keyedTable('v VARCHAR(2) CHARACTER SET LATIN, n BYTEINT, d DATE, CHECK (n <> 9)');
    direct.connection.autocommit = false;
    run('INSERT INTO t (id) VALUES (1)');
    for (const [column, value] of [
      ['v', 'abc'],
      ['v', '日'],
      ['n', 999n],
      ['n', 9n],
      ['n', 'x'],
      ['d', 1_240_230n],
    ])
      expect(() => run(`INSERT INTO t (id, ${column}) VALUES (2, ?)`, [value])).toThrow('[Teradata Database]');
    direct.connection.commit();
    expect(run('SELECT id FROM t')).toEqual([[1]]);
  });

  it('a batch has a count for each row, and a request for each statement', () => {
    keyedTable('v INTEGER');
    run('INSERT INTO t VALUES (1, 0)');
    const results = [
      ...batch('UPDATE t SET v = 1 WHERE id = ?', [[1n], [8n]]),
      ...batch('UPDATE t SET v = 2 WHERE id = ?; DELETE FROM t WHERE id = ?', [[7n, 1n]]),
    ];
    expect(results.map(({ count }) => count)).toEqual([1, 0, 0, 1]);
  });

  it('a batch of UPDATE ... ELSE INSERT is applied in order', () => {
    keyedTable('v VARCHAR(1)');
    const rows = [...'abc'].map((v) => [v, 1n, 1n, v]);
    const results = batch('UPDATE t SET v = ? WHERE id = ? ELSE INSERT INTO t (id, v) VALUES (?, ?)', rows);
    expect(results.map(({ count }) => count)).toEqual([1, 1, 1]);
    expect(run('SELECT v FROM t')).toEqual([['c']]);
  });

  it('a batch of SELECTs has a result for each row', () => {
    keyedTable('v INTEGER');
    run('INSERT INTO t VALUES (1, 5)');
    expect(batch('SELECT v FROM t WHERE id = ?', [[2n], [1n]]).map(({ rows }) => rows.flat())).toEqual([[], [5]]);
  });
});

describe('LOBs', () => {
  it('one SELECT gives a LOB both cast inline and as a locator', () => {
    table('b BLOB');
    run('INSERT INTO t VALUES (1, ?)', [Uint8Array.of(1, 2, 3)]);
    const { types, row } = located('SELECT CASE WHEN BYTES(b) <= 9 THEN CAST(b AS VARBYTE(9)) END, b FROM t');
    expect(types).toEqual(['VARBYTE', expect.stringMatching(/^LOCATOR\(/)]);
    expect([...row[0]]).toEqual([1, 2, 3]);
    expect([...(run(`${as(1, types[1])}SELECT ?`, [row[1]])[0][0] as Uint8Array)]).toEqual([1, 2, 3]);
  });

  it('SUBSTR reads through a locator, and counts UTF-16 units as CHARACTER_LENGTH does', () => {
    table('c CLOB CHARACTER SET UNICODE');
    run('INSERT INTO t VALUES (1, ?)', ['a😀b😀']);
    const { types, row } = located('SELECT c, CHARACTER_LENGTH(c) FROM t');
    const piece = (start: bigint, length: bigint) =>
      run(`${as(1, types[0])}${as(2, 'INTEGER')}${as(3, 'INTEGER')}SELECT SUBSTR(?, ?, ?)`, [
        row[0],
        start,
        length,
      ])[0][0];
    expect([Number(row[1]), piece(2n, 3n)]).toEqual([6, '😀b']);
    expect(piece(4n, 2n)).toMatch(/^b[^]$/);
  });

  it('a LOB that is put together in a volatile table can be inserted by its locator', () => {
    table('b BLOB');
    run(CREATE_STAGING);
    direct.connection.autocommit = false;
    run(`${as(1, 'BLOB')}INSERT INTO lobport_pieces (slot, as_bytes) VALUES (0, ?)`, [new Uint8Array(100_000)]);
    run(`${as(1, 'BLOB')}UPDATE lobport_pieces SET as_bytes = as_bytes || ? WHERE slot = 0`, [new Uint8Array(100_001)]);
    const { types, row } = located('SELECT as_bytes FROM lobport_pieces');
    run(`${as(1, types[0])}INSERT INTO t VALUES (1, ?)`, [row[0]]);
    direct.connection.commit();
    expect(Number(run('SELECT BYTES(b) FROM t')[0][0])).toBe(200_001);
  });

  it('JSON is written as text and read as a CLOB', () => {
    table('j JSON(100) CHARACTER SET LATIN');
    run('INSERT INTO t VALUES (1, ?)', ['{"n":  9007199254740993}']);
    expect(run('SELECT CAST(j AS CLOB CHARACTER SET LATIN) FROM t')).toEqual([['{"n":  9007199254740993}']]);
  });

  it('CREATEXML takes NULL and a long CLOB, and XMLSERIALIZE gives them back', () => {
    table('x XML');
    const text = `<a>${'日'.repeat(70_000)}</a>`;
    run('INSERT INTO t VALUES (1, CREATEXML(?))', [null]);
    run(`${as(1, 'CLOB')}INSERT INTO t VALUES (2, CREATEXML(?))`, [text]);
    const serialized = 'XMLSERIALIZE(CONTENT x AS CLOB CHARACTER SET UNICODE EXCLUDING XMLDECLARATION)';
    expect(run(`SELECT ${serialized} FROM t ORDER BY id`)).toEqual([[null], [text]]);
  });
});

describe('bulk', () => {
  const INSERT = `{fn teradata_require_fastload}${as(1, 'BIGINT')}${as(2, 'INTEGER')}${as(3, 'VARBYTE(4)')}INSERT INTO t VALUES (?, ?, ?, ?)`;
  const COLUMNS = 'd DATE, b VARBYTE(4), n DECIMAL(20,2)';

  it('FastLoad takes typed parameters after a first row of NULLs, reports nothing and leaves no error table', async () => {
    table(COLUMNS);
    const reports = fastload(INSERT, [
      [1n, null, null, null],
      [2n, 1_240_229n, Uint8Array.of(7), '123456789012345678.91'],
    ]);
    expect(reports).toEqual({ afterBatch: '', afterCommit: '' });
    expect(await db.rows('SELECT d, b, n FROM t WHERE id = 2')).toEqual([
      ['2024-02-29', Buffer.of(7), '123456789012345678.91'],
    ]);
    expect(await db.tables()).toEqual(['t']);
  });

  it('FastLoad reports a bad value after its batch, and a repeated key after the commit', () => {
    keyedTable(COLUMNS);
    const reports = fastload(INSERT, [
      [1n, null, null, '1'],
      [1n, null, null, '2'],
      [2n, 1_240_230n, null, null],
    ]);
    expect(reports).toEqual({ afterBatch: expect.stringMatching(/\S/), afterCommit: expect.stringMatching(/\S/) });
  });

  it('a FastLoad that is rolled back, or refused, leaves the table and the session usable', () => {
    table(COLUMNS);
    direct.connection.autocommit = false;
    direct.cursor.executemany(INSERT, [[1n, null, null, null]]);
    direct.connection.rollback();
    run('INSERT INTO t (id) VALUES (2)');
    direct.connection.commit();
    expect(() => direct.cursor.executemany(INSERT, [[3n, null, null, null]])).toThrow();
    direct.connection.rollback();
    expect(run('SELECT id FROM t')).toEqual([[2]]);
  });

  it('FastExport has a logon sequence number while its rows are fetched', () => {
    table('v INTEGER');
    run('INSERT INTO t VALUES (1, 2)');
    const [sql, cursor] = ['{fn teradata_try_fastexport}SELECT v FROM t', direct.connection.cursor()];
    cursor.execute(sql);
    expect(ask('logon_sequence_number', sql)).toMatch(/\d/);
    expect(cursor.fetchall().flat()).toEqual([2]);
    cursor.close();
  });
});
