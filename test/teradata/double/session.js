// The database's end of a connection: requests and transactions.
const { databaseError, driverError, fail } = require('./errors');
const { FastLoad } = require('./fastload');
const { parseRequest } = require('./parser');
const { prepare } = require('./statements');
const { Store } = require('./store');
const { isLob } = require('./types');
const { parameterTypes, received } = require('./wire');

/** A deadlock, a cancel, an abort by a workload rule and too many locks undo the transaction in ANSI mode too. */
const ABORTS = [2631, 3110, 3156, 9128];
const MOST_PARAMETERS = 2536;

class Session {
  autocommit = true;
  locators = new Map();
  reports = new Map();
  #afterDdl = false;
  #isLost = false;
  #load;

  constructor(system, switches, { tmode, database, user, teradata_values }) {
    Object.assign(this, { system, switches, store: new Store(system, switches), database: database ?? user });
    this.ansi = tmode === 'ANSI';
    this.exactValues = teradata_values === 'false';
  }

  report(sql, report) {
    this.reports.set(sql, report);
  }

  /** One round trip. What fails is undone: the request in ANSI mode, and the transaction in TERA mode. */
  #request(text, work) {
    const lose = () => {
      this.#isLost = true;
      return driverError('Failure receiving Start Response message header\nCaused by EOF');
    };
    const effect = this.#isLost ? 'lose' : this.system.request(text);
    if (effect === 'hang') Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 180_000);
    if (effect === 'lose') throw lose();
    const start = this.store.pending.length;
    let result;
    try {
      if (Number(effect)) throw databaseError(Number(effect), 'The test asked for this error.');
      this.store.catchUp();
      result = work();
      if (this.autocommit) this.#end(true);
    } catch (error) {
      const isDdl = /^(CREATE|DROP)/i.test(text);
      if (!error.spares) {
        if (this.ansi && !ABORTS.includes(error.number) && !isDdl) this.store.undoTo(start);
        else this.#end(false);
      }
      if (this.autocommit) this.#end(true);
      throw error;
    }
    if (effect === 'lose-after') throw lose();
    return result;
  }

  #end(commits) {
    this.#afterDdl = false;
    if (commits) this.store.commit();
    else this.store.rollback();
  }

  endTransaction(commits) {
    if (this.autocommit) throw driverError('There is no transaction to end while autocommit is on.');
    this.#request(commits ? 'COMMIT' : 'ROLLBACK', () => {
      this.#load?.end(commits);
      this.#load = undefined;
      this.#end(commits);
    });
  }

  /** Returns `{ columns, rows, count }` for each statement and row of parameters. `whole` has the escapes too. */
  execute(whole, sql, escapes, rows) {
    const { statements, markers } = parseRequest(sql);
    if (markers > MOST_PARAMETERS) fail(5793, 'The maximum number of parameters is exceeded.');
    if (rows.length > 1 && statements.length > 1) fail(3706, 'An iterated request must be a single DML statement.');
    const typesOf = (some) => parameterTypes(some, markers, escapes.parameters);
    const fastload = escapes.require_fastload ?? escapes.try_fastload;
    if (fastload !== undefined) {
      const isLoaded = this.#request(whole, () =>
        this.#fastload(whole, statements[0], rows, typesOf, 'require_fastload' in escapes),
      );
      if (isLoaded) return [{ count: rows.length }];
    }
    if (this.#load) throw driverError('A FastLoad is in progress.');
    const types = typesOf(escapes.rpo ? [] : rows);
    const results = this.#split(rows, types).flatMap((some) =>
      this.#request(whole, () => {
        if (this.#afterDdl)
          fail(this.ansi ? 3722 : 3932, 'Only a COMMIT WORK or null statement is legal after a DDL Statement.');
        const prepared = statements.map((statement) => prepare(statement, this, types));
        if (escapes.rpo) return prepared.map(({ columns }) => ({ columns, rows: [], count: 0 }));
        if ('try_fastexport' in escapes || 'require_fastexport' in escapes)
          this.#fastexport(whole, prepared[0], 'require_fastexport' in escapes);
        const runs = some.flatMap((row) => {
          const values = row.map((value, at) => received(value, types[at], this));
          return prepared.map(({ columns, run }) => () => {
            const result = run(values);
            return columns ? { columns, rows: result, count: result.length } : { count: result };
          });
        });
        const areIndependent =
          this.switches.statementIndependence && runs.length > 1 && statements.every(({ kind }) => kind === 'insert');
        const results = areIndependent ? this.#independently(runs) : runs.map((run) => run());
        this.#afterDdl = Boolean(statements[0].isDdl);
        return results;
      }),
    );
    return this.switches.countsEachRow || results[0].columns ? results : results.slice(0, statements.length);
  }

  /** Runs every INSERT and keeps those that succeed. The error does not say which failed, since its text is not documented. */
  #independently(runs) {
    let failure;
    const results = runs.map((run) => {
      try {
        return run();
      } catch (error) {
        if (ABORTS.includes(error.number)) throw error;
        return void (failure ??= error);
      }
    });
    if (failure) throw Object.assign(failure, { spares: true });
    return results;
  }

  /** The driver makes several requests of a batch that is too large, or that has deferred values. */
  #split(rows, types) {
    if (types.some(isLob)) return rows.map((row) => [row]);
    const parts = [[]];
    let bytes = 0;
    for (const row of rows) {
      const size = row.reduce(
        (sum, value) => sum + 2 + (typeof value === 'string' ? Buffer.byteLength(value) : (value?.length ?? 8)),
        0,
      );
      if ((bytes += size) > 1_000_000 || parts.at(-1).length === 16_383) {
        parts.push([]);
        bytes = size;
      }
      parts.at(-1).push(row);
    }
    return parts.filter((part) => part.length > 0);
  }

  #fastload(whole, statement, rows, typesOf, isRequired) {
    if (!this.#load) {
      if (this.store.pending.length > 0 || this.#afterDdl)
        throw driverError('FastLoad must be alone in its transaction.');
      const obstacle = FastLoad.obstacle(this, statement, typesOf([rows[0]]));
      if (obstacle && isRequired) throw driverError(`Cannot use FastLoad because ${obstacle}.`);
      this.report(whole, { warnings: obstacle });
      if (obstacle) return false;
      this.#load = new FastLoad(this, whole, statement, typesOf([rows[0]]));
    }
    this.#load.add(whole, rows, (row) => typesOf([row]));
    if (this.autocommit) {
      this.#load.end(true);
      this.#load = undefined;
    }
    return true;
  }

  #fastexport(whole, { columns, isSingleAmp }, isRequired) {
    const obstacle = columns.some(({ type }) => isLob(type))
      ? 'there is a LOB'
      : this.switches.bulkSlots
        ? undefined
        : 'no slot is free';
    if (obstacle && isRequired) throw driverError(`Cannot use FastExport because ${obstacle}.`);
    if (!obstacle && isSingleAmp) fail(3695, 'A Single AMP Select statement has been issued in FastExport.');
    const warnings = obstacle && `Cannot use FastExport because ${obstacle}.`;
    this.report(whole, { warnings, errors: this.switches.exportErrors, isBulk: !obstacle });
  }
}

module.exports = { Session };
