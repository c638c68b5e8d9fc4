// Each statement is prepared to `{ columns, run }`, where `run` takes a row of parameters and gives rows or a count.
const { dictionaryView } = require('./dictionary');
const { fail } = require('./errors');
const { compile, hasAggregate, positionOf, sameName } = require('./expressions');
const { keyIn } = require('./store');
const { compare, convert, isLob, isText, keyOf } = require('./types');

const keyFor = ({ database, name }, session) => JSON.stringify([database ?? session.database, name]).toUpperCase();

function tableFor(name, session) {
  const { tables } = session.store;
  const table = sameName(name.database, 'DBC') ? dictionaryView(name.name, tables) : tables.get(keyFor(name, session));
  if (table?.loading) fail(2652, `Operation not allowed: ${name.name} is being Loaded.`);
  return table ?? fail(3807, `Object '${name.name}' does not exist.`);
}

/** The conditions `column = ?` that must all hold, by the column's position. */
function equalities(node, columns) {
  if (node?.op === 'AND') return new Map(node.args.flatMap((side) => [...equalities(side, columns)]));
  const [left, right] = node?.op === '=' ? node.args : [];
  return new Map(
    left?.column !== undefined && right.column === undefined ? [[positionOf(columns, left.column), right]] : [],
  );
}

function isByPrimaryIndex({ indexes = [], columns }, where) {
  const equal = equalities(where, columns);
  return indexes.some(({ number, positions }) => number === 1 && positions.every((at) => equal.has(at)));
}

/** Gives the `[id, row]` pairs that match, never in the order of their arrival. */
function finder(table, where, scope) {
  const test = where && compile(where, scope);
  const equal = equalities(where, table.columns);
  const isInteger = (at) => equal.get(at)?.marker !== undefined && /INT/.test(table.columns[at].type.name);
  const lookup = table.lookups.find(({ positions }) => positions.every(isInteger));
  return (values) => {
    const id = lookup?.ids.get(lookup.positions.map((at) => keyOf(values[equal.get(at).marker])).join('\n'));
    const candidates = lookup ? (id === undefined ? [] : [[id, table.rows.get(id)]]) : [...table.rows].reverse();
    return candidates.filter(([, row]) => !test || test.get({ row, values }));
  };
}

function sourceOf({ from, named, where }, scope) {
  const inner = from?.query ?? (named && sameName(from?.table.name, named.name) ? named.query : undefined);
  if (from && !inner) {
    const table = tableFor(from.table, scope.session);
    return { table, find: finder(table, where, { ...scope, columns: table.columns }) };
  }
  const query = inner
    ? select({ named: inner === named?.query ? undefined : named, ...inner }, scope)
    : { columns: [], run: () => [[]] };
  if (from?.names && from.names.length !== query.columns.length)
    fail(3812, 'The list has a different number of names.');
  const columns = query.columns.map(({ type, name, alias, notNull }, at) => ({
    type,
    notNull,
    name: from.names?.[at] ?? alias ?? name,
  }));
  if (columns.some(({ name }) => name === undefined))
    fail(3706, 'Syntax error: All expressions in a derived table must have an explicit name.');
  const test = where && compile(where, { ...scope, columns });
  const find = (values) =>
    [...query.run(values).entries()].reverse().filter(([, row]) => !test || test.get({ row, values }));
  return { table: { columns }, find };
}

function select(query, outer) {
  const { table, find } = sourceOf(query, outer);
  const scope = { ...outer, columns: table.columns };
  const items = query.items ?? table.columns.map(({ name }) => ({ value: { column: name } }));
  const columns = items.map(({ value, alias }) => ({ ...compile(value, scope), alias }));
  if (columns.some(({ type }) => type.name === 'TRUTH')) fail(3706, 'Syntax error: a condition is not a value.');
  const order = (query.order ?? []).map(({ value, way, nulls }) => ({
    ...(value.number
      ? columns[value.number - 1]
      : (columns.find(({ alias }) => alias && sameName(alias, value.column)) ?? compile(value, scope))),
    sign: way === 'DESC' ? -1 : 1,
    nullSign: nulls ? (nulls === 'NULLS LAST' ? 1 : -1) : way === 'DESC' ? 1 : -1,
  }));
  if ([...order, ...(query.distinct ? columns : [])].some(({ type }) => isLob(type)))
    fail(5690, 'LOBs are not allowed to be hashed.');
  const inOrder = (a, b) => {
    for (const { get, type, sign, nullSign } of order) {
      const [x, y] = [get(a), get(b)];
      const result =
        x === null || y === null ? nullSign * ((x === null) - (y === null)) : sign * compare(x, type, y, type);
      if (result) return result;
    }
    return 0;
  };
  const union = query.union && select(query.union, outer);
  const run = (values) => {
    const found = find(values).map(([, row]) => row);
    const isTotal = items.some(({ value }) => hasAggregate(value));
    const envs = isTotal ? [{ rows: found, values }] : found.map((row) => ({ row, values })).sort(inOrder);
    let rows = envs.slice(0, query.top).map((env) => columns.map(({ get }) => get(env)));
    if (query.distinct) rows = [...new Map(rows.map((row) => [keyIn(row, [...row.keys()]), row])).values()];
    return union ? [...rows, ...union.run(values)] : rows;
  };
  return { columns, run, isSingleAmp: isByPrimaryIndex(table, query.where) };
}

/** Makes a row from an old one and the values of some columns, refusing one that breaks a constraint. */
function assigner(table, sets, outer) {
  const scope = { ...outer, columns: table.columns };
  const compiled = sets.map(({ name, value }) => ({ ...compile(value, scope), at: positionOf(table.columns, name) }));
  const check = table.check && compile(table.check, scope);
  return (old, values) => {
    const row = [...old];
    for (const { at, type, get } of compiled)
      row[at] = convert(get({ row: old, values }), type, table.columns[at].type, scope.session);
    const empty = table.columns.find(({ notNull }, at) => notNull && row[at] === null);
    if (empty) fail(3604, `Cannot place a null value in the NOT NULL field ${empty.name}.`);
    if (check?.get({ row }) === false) fail(5317, `Check constraint violation: Check error in ${table.name}.`);
    return row;
  };
}

function insert({ table: name, names, values: given }, scope) {
  const { store } = scope.session;
  const table = tableFor(name, scope.session);
  const listed = names ?? table.columns.map((column) => column.name);
  if (listed.length !== given.length) fail(3812, 'The positional assignment list has too few or too many values.');
  const defaults = table.columns
    .filter(({ initial }) => initial)
    .map(({ name, initial }) => ({ name, value: initial }));
  const assign = assigner(table, [...defaults, ...listed.map((name, at) => ({ name, value: given[at] }))], scope);
  const rowOf = (values) => {
    const start = table.columns.map(({ identity }) => (identity ? BigInt(table.rows.size + 1) : null));
    return assign(start, values).map((value, at) => start[at] ?? value);
  };
  return {
    table,
    rowOf,
    run(values) {
      const row = rowOf(values);
      store.lockRow(table, row);
      store.change({ key: table.key, id: store.newId(), row });
      return 1;
    },
  };
}

function update({ table: name, sets, where, otherwise }, scope) {
  const table = tableFor(name, scope.session);
  const find = finder(table, where, { ...scope, columns: table.columns });
  const assign = sets && assigner(table, sets, scope);
  const inserting = otherwise && insert(otherwise, scope);
  const indexed = table.indexes.find(({ number }) => number === 1)?.positions ?? [];
  const isSingleAmp = isByPrimaryIndex(table, where);
  if (inserting && !isSingleAmp) fail(5562, 'The UPDATE part of the UPSERT statement is not a single-AMP operation.');
  // The manuals forbid this without giving its number, so the adapter must not depend on one.
  if (inserting && sets.some((set) => indexed.includes(positionOf(table.columns, set.name))))
    fail(9999, 'The UPDATE part of the UPSERT statement changes the primary index.');
  const { store } = scope.session;
  const run = (values) => {
    const found = find(values);
    if (!isSingleAmp) store.lockTable(table);
    for (const [id, row] of found) {
      store.lockRow(table, row);
      store.change({ key: table.key, id, row: assign?.(row, values) });
    }
    return found.length || (inserting?.run(values) ?? 0);
  };
  return { run };
}

function create(given, { session }) {
  const key = keyFor(given.table, session);
  if (session.store.tables.has(key)) fail(3803, `Table '${given.table.name}' already exists.`);
  const columns = given.columns.map((column) => ({
    ...column,
    type: { ...column.type, latin: isText(column.type) && column.type.name !== 'XML' && (column.type.latin ?? true) },
  }));
  const declared = [...given.indexes];
  const primary = given.noPrimaryIndex
    ? undefined
    : (declared.find(({ type }) => type === 'P') ??
      declared.find(({ type }) => type === 'K') ??
      declared[declared.push({ type: 'P', names: [columns[0].name] }) - 1]);
  const indexes = declared.map((index, at) => ({
    ...index,
    number: index === primary ? 1 : 4 * (at + 1),
    positions: index.names.map((name) => positionOf(columns, name)),
  }));
  for (const { type, positions } of indexes) {
    if (positions.some((at) => isLob(columns[at].type))) fail(5660, 'Cannot create index on LOB columns.');
    if (type === 'K' && positions.some((at) => !columns[at].notNull))
      fail(3872, 'A PRIMARY KEY column must be NOT NULL.');
  }
  if (columns.filter(({ type }) => isLob(type)).length > 32) fail(5657, 'A table may have at most 32 LOB columns.');
  if (columns.every(({ type }) => isLob(type))) fail(5660, 'A table must have a column that is not a LOB.');
  const { volatile, preserves, check } = given;
  const isSet = given.set ?? (!given.multiset && !session.ansi);
  const definition = {
    database: given.table.database ?? session.database,
    name: given.table.name,
    columns,
    indexes,
    isSet,
    volatile,
    preserves,
    check,
  };
  return { run: () => (session.store.change({ key, definition }), 0) };
}

const PREPARE = {
  select,
  insert,
  update,
  delete: update,
  create,
  drop({ table }, { session }) {
    const key = keyFor(table, session);
    if (!session.store.tables.has(key)) fail(3807, `Object '${table.name}' does not exist.`);
    return { run: () => (session.store.change({ key }), 0) };
  },
  database: ({ name, empties }, { session: { store } }) => ({
    run() {
      for (const [key, { database }] of [...store.tables])
        if (empties && sameName(database, name)) store.change({ key });
      return 0;
    },
  }),
  lock({ table: name }, { session }) {
    const table = tableFor(name, session);
    return { run: () => (session.store.lockTable(table), 0) };
  },
  set: ({ passThrough }, { session }) => ({ run: () => ((session.passThrough ||= passThrough), 0) }),
};

module.exports = {
  prepare: (statement, session, types) => PREPARE[statement.kind](statement, { session, types, columns: [] }),
};
