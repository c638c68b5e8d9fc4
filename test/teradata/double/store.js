// One session's view of the tables: every commit so far, with its own open transaction on top.
const { randomUUID } = require('node:crypto');
const { fail } = require('./errors');
const { hashOf, keyOf } = require('./types');

const keyIn = (row, positions) => positions.map((at) => keyOf(row[at])).join('\n');

class Store {
  tables = new Map();
  /** Each is `{ key, definition }`, `{ key, loading }` or `{ key, id, row }`, with what it replaced. */
  pending = [];
  #seen = 0;
  #prefix = randomUUID().slice(0, 8);
  #ids = 0;

  #lockedTables = new Set();
  /** The row hashes that the transaction has locked, for each AMP. */
  #lockedRows = [];

  constructor(system, switches) {
    Object.assign(this, { system, switches });
  }

  lockTable({ key }) {
    this.#lockedTables.add(key);
  }

  /** A row's lock is that of its primary index's hash. A lock on the whole table makes it needless. */
  lockRow({ key, indexes, volatile }, row) {
    const index = indexes.find(({ number }) => number === 1);
    if (!index || volatile || this.#lockedTables.has(key)) return;
    const hash = hashOf(index.positions.map((at) => row[at])).reduce((number, byte) => number * 256 + byte);
    const locks = (this.#lockedRows[hash % this.switches.amps] ??= new Set()).add(key + hash);
    if (locks.size > this.switches.rowLocksPerAmp)
      fail(9128, 'The transaction exceeded the maximum number of rowhash locks allowed.');
  }

  rollback() {
    this.undoTo(0);
    this.#unlock();
  }

  #unlock() {
    this.#lockedTables.clear();
    this.#lockedRows = [];
  }

  newId() {
    return this.#prefix + this.#ids++;
  }

  change(change) {
    const isVolatile = (this.tables.get(change.key) ?? change.definition)?.volatile;
    this.pending.push({ change, isVolatile, before: this.#apply(change) });
  }

  undoTo(count) {
    for (const { change, before } of this.pending.splice(count).reverse()) {
      if ('id' in change) this.#apply({ ...change, row: before });
      else if (before) this.tables.set(change.key, before);
      else this.tables.delete(change.key);
    }
  }

  /**
   * Nothing waits for a lock. Of two transactions that touch one row or key, or of which one has locked a table that the
   * other writes to, the one that commits later is a deadlock's victim.
   */
  catchUp() {
    const commits = this.system.commitsAfter(this.#seen);
    if (commits.length === 0) return;
    const mine = [...this.pending];
    this.undoTo(0);
    for (const { number, changes } of commits) {
      for (const change of changes) this.#apply(change);
      this.#seen = number;
    }
    try {
      if (commits.some(({ changes }) => changes.some(({ key }) => this.#lockedTables.has(key))))
        throw new Error('a conflict');
      for (const { change, before } of mine) {
        const table = this.tables.get(change.key);
        if (('id' in change ? table.rows.get(change.id) : table) !== before) throw new Error('a conflict');
        this.change(change);
      }
    } catch {
      this.rollback();
      fail(2631, 'Transaction ABORTed due to deadlock.');
    }
  }

  commit() {
    const lasting = this.pending.filter(({ isVolatile }) => !isVolatile).map(({ change }) => change);
    if (lasting.length > 0) {
      this.system.alone(() => {
        this.catchUp();
        this.#seen = this.system.addCommit(lasting);
      });
    }
    this.pending = [];
    this.#unlock();
    for (const [key, { volatile, preserves, rows }] of this.tables) {
      if (volatile && !preserves) for (const id of [...rows.keys()]) this.#apply({ key, id });
    }
  }

  #apply(change) {
    const table = this.tables.get(change.key);
    if ('loading' in change) this.tables.set(change.key, { ...table, loading: change.loading });
    else if ('id' in change) return this.#putRow(table, change);
    else if (!change.definition) this.tables.delete(change.key);
    else {
      const { indexes, isSet, columns } = change.definition;
      const unique = indexes.filter((index) => index.unique).map(({ positions }) => ({ positions, code: 2801 }));
      if (isSet && unique.length === 0) unique.push({ positions: [...columns.keys()], code: 2802 });
      const lookups = unique.map((each) => ({ ...each, ids: new Map() }));
      this.tables.set(change.key, { ...change.definition, key: change.key, rows: new Map(), lookups });
    }
    return table;
  }

  #putRow({ rows, lookups, name }, { id, row }) {
    const before = rows.get(id);
    const clash = row && lookups.find(({ positions, ids }) => (ids.get(keyIn(row, positions)) ?? id) !== id);
    if (clash) fail(clash.code, `Duplicate ${clash.code === 2801 ? 'unique prime key' : 'row'} error in ${name}.`);
    for (const { positions, ids } of lookups) {
      if (before) ids.delete(keyIn(before, positions));
      if (row) ids.set(keyIn(row, positions), id);
    }
    if (row) rows.set(id, row);
    else rows.delete(id);
    return before;
  }
}

module.exports = { Store, keyIn };
