const { randomUUID } = require('node:crypto');
const { driverError, fail } = require('./errors');
const { Tokens } = require('./tokens');
const { isLob, readType } = require('./types');
const { factsOf, returned } = require('./wire');

const ESCAPES =
  'nativesql provide amp_count get_warnings get_errors logon_sequence_number parameter rpo fake_result_sets lobselect sessions ' +
  'try_fastload require_fastload try_fastexport require_fastexport';
const MOST_RESPONSES = 16;
const MOST_ROW_BYTES = 1_048_500;

function readEscapes(whole) {
  const escapes = { parameters: new Map() };
  let sql = whole;
  for (let found; (found = /^\{fn teradata_(\w+)(?:\((.*?)\))?\}/.exec(sql)); sql = sql.slice(found[0].length)) {
    const [, name, argument = ''] = found;
    if (!ESCAPES.split(' ').includes(name)) throw driverError(`There is no escape function teradata_${name}.`);
    if (name !== 'parameter') escapes[name] = argument;
    else escapes.parameters.set(parseInt(argument), readType(new Tokens(argument.replace(/^\d+,/, ''))));
  }
  return { escapes, sql };
}

class Cursor {
  arraysize = 1;
  #results = [];
  #locators = [];
  #isClosed = false;
  #session;
  #cursors;

  constructor(session, cursors) {
    this.#session = session;
    this.#cursors = cursors.add(this);
  }

  get description() {
    return this.#results[0]?.columns?.map(({ name, alias }) => [alias ?? name, 'string', null, 0, 0, 0, true]) ?? null;
  }

  get rowcount() {
    return BigInt(this.#results[0]?.count ?? -1);
  }

  execute(sql, values) {
    this.executemany(sql, [values ?? []]);
  }

  executemany(whole, rows) {
    this.#discard();
    if (rows.length === 0) throw driverError('The batch is empty.');
    const { escapes, sql } = readEscapes(whole);
    const text = { type: { name: 'CLOB' } };
    if ('nativesql' in escapes) {
      this.#results = [{ columns: [text], rows: [[this.#nativeSql(whole, escapes)]], count: 1, at: 0 }];
      return;
    }
    if ([...this.#cursors].filter(({ description }) => description).length >= MOST_RESPONSES)
      fail(3130, 'Response limit exceeded.');
    this.#results = this.#session.execute(whole, sql, escapes, rows).flatMap((result) => {
      const real = { ...result, at: 0, locates: 'lobselect' in escapes };
      if (!('fake_result_sets' in escapes)) return [real];
      const facts = JSON.stringify(
        result.columns?.map((column) => factsOf(column, real.locates && isLob(column.type))) ?? null,
      );
      return [{ columns: Array(9).fill(text), rows: [[...Array(7).fill(''), facts, 'null']], count: 1, at: 0 }, real];
    });
  }

  async executeAsync(sql, values) {
    return this.executemanyAsync(sql, [values ?? []]);
  }

  /** Only such a request can be cancelled, which undoes the transaction. */
  async executemanyAsync(sql, rows) {
    this.#session.isCancelled = false;
    await Promise.resolve();
    if (!this.#session.isCancelled) return this.executemany(sql, rows);
    this.#session.store.rollback();
    return fail(3110, 'The transaction was aborted by the user.');
  }

  fetchone() {
    return this.fetchmany(1)[0] ?? null;
  }

  fetchall() {
    return this.fetchmany(Infinity);
  }

  fetchmany(count = this.arraysize) {
    this.#requireOpen();
    const [result] = this.#results;
    if (!result?.columns) throw driverError('There is no result set.');
    const rows = result.rows.slice(result.at, result.at + count);
    result.at += rows.length;
    return rows.map((row) => this.#fetched(row, result));
  }

  nextset() {
    this.#requireOpen();
    if (this.#results.length < 2) return false;
    this.#results.shift();
    return true;
  }

  close() {
    this.#discard();
    this.#isClosed = true;
    this.#cursors.delete(this);
  }

  #fetched(row, { columns, locates }) {
    const bytes = row.reduce(
      (sum, value, at) =>
        sum +
        (typeof value === 'string' || value?.buffer ? (isLob(columns[at].type) ? 0 : Buffer.byteLength(value)) : 8),
      0,
    );
    if (bytes > MOST_ROW_BYTES) fail(9804, 'Response Row size or Constant Row size overflow.');
    return row.map((value, at) => {
      const { type } = columns[at];
      if (value === null || !locates || !isLob(type)) return returned(value, type, this.#session);
      this.#locators.push(randomUUID());
      this.#session.locators.set(this.#locators.at(-1), value);
      return new Uint8Array(Buffer.from(this.#locators.at(-1)));
    });
  }

  #nativeSql(whole, escapes) {
    if (escapes.provide === 'transaction_mode') return this.#session.ansi ? 'ANSI' : 'TERA';
    if ('amp_count' in escapes) return String(this.#session.switches.amps);
    const report = this.#session.reports.get(whole.replace(/^(\{.*?\}){2}/, '')) ?? {};
    if ('logon_sequence_number' in escapes) return report.isBulk ? '1001' : '';
    return ('get_errors' in escapes ? report.errors : report.warnings) ?? '';
  }

  #discard() {
    this.#requireOpen();
    for (const locator of this.#locators.splice(0)) this.#session.locators.delete(locator);
    this.#results = [];
  }

  #requireOpen() {
    if (this.#isClosed) throw driverError('The cursor is closed.');
  }
}

module.exports = { Cursor };
