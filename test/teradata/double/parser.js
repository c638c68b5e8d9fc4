// The part of Teradata's SQL that the double runs. Anything else is a syntax error.
const { fail } = require('./errors');
const { Tokens } = require('./tokens');
const { readType } = require('./types');

const LEVELS = [['OR'], ['AND'], 'comparison', ['||'], ['+', '-'], ['*', '/', 'MOD']];

function expression(t, level = 0) {
  if (level === LEVELS.length) return primary(t);
  if (LEVELS[level] === 'comparison') return comparison(t, level);
  let left = expression(t, level + 1);
  for (let op; (op = t.take(...LEVELS[level]));) left = { op, args: [left, expression(t, level + 1)] };
  return left;
}

function comparison(t, level) {
  if (t.take('NOT')) return { op: 'NOT', args: [comparison(t, level)] };
  const left = expression(t, level + 1);
  if (t.take('IS NULL')) return { op: 'IS NULL', args: [left] };
  if (t.take('IS NOT NULL')) return { op: 'NOT', args: [{ op: 'IS NULL', args: [left] }] };
  if (t.take('IN')) {
    const equalities = t.inside(() => t.many(() => ({ op: '=', args: [left, expression(t)] })));
    return equalities.reduce((a, b) => ({ op: 'OR', args: [a, b] }));
  }
  const op = t.take('=', '<>', '<', '<=', '>', '>=', 'LIKE');
  return op ? { op, args: [left, expression(t, level + 1)] } : left;
}

function primary(t) {
  const { string, number, key } = t.peek();
  if (string !== undefined) return { string: t.next('string'), caseBlind: Boolean(t.take('( NOT CASESPECIFIC )')) };
  if (number) return { number: t.next('number') };
  if (t.take('?')) return { marker: t.markers++ };
  if (t.take('-')) return { op: '-', args: [{ number: '0' }, primary(t)] };
  if (t.take('NULL', 'DATABASE')) return { op: key, args: [] };
  if (t.take('DATE')) return { cast: { name: 'DATE', format: 'YYYY-MM-DD' }, args: [{ string: t.next('string') }] };
  if (key === '(') return t.inside(() => expression(t));
  if (t.take('CAST')) return t.inside(() => ({ args: [expression(t)], cast: t.need('AS') && readType(t) }));
  if (t.take('XMLSERIALIZE')) {
    return t.inside(() => {
      const node = { args: [t.need('CONTENT', 'DOCUMENT') && expression(t)], cast: t.need('AS') && readType(t) };
      t.take('EXCLUDING XMLDECLARATION');
      return { ...node, serializes: true };
    });
  }
  if (t.take('CASE')) {
    const args = [];
    while (t.take('WHEN')) args.push(expression(t), t.need('THEN') && expression(t));
    args.push(t.take('ELSE') ? expression(t) : { op: 'NULL', args: [] });
    return t.need('END') && { op: 'CASE', args };
  }
  if (key && t.peek(1).key === '(') {
    const argument = () => (t.take('*', 'UTF8') ? { number: '1' } : expression(t));
    return { op: t.next('key'), args: t.inside(() => t.many(argument)) };
  }
  let column = t.next('name');
  while (t.take('.')) column = t.next('name');
  return { column };
}

function tableName(t) {
  const first = t.next('name');
  return t.take('.') ? { database: first, name: t.next('name') } : { name: first };
}

const where = (t) => t.take('WHERE') && expression(t);
const alias = (t) => (t.take('AS') || t.peek().name ? t.next('name') : undefined);

function derived(t) {
  const query = t.inside(() => select(t));
  if (query.order && !query.top) fail(3706, 'Syntax error: ORDER BY is not allowed in subqueries.');
  return query;
}

function select(t) {
  t.need('SELECT', 'SEL');
  const query = { kind: 'select', distinct: t.take('DISTINCT'), top: t.take('TOP') && Number(t.next('number')) };
  query.items = t.take('*') ? undefined : t.many(() => ({ value: expression(t), alias: alias(t) }));
  if (t.take('FROM')) {
    query.from = t.peek().key === '(' ? { query: derived(t) } : { table: tableName(t) };
    if (alias(t) === undefined && query.from.query) t.expected('a name for the derived table');
    if (t.peek().key === '(') query.from.names = t.names();
  }
  query.where = where(t);
  if (t.take('UNION ALL')) query.union = select(t);
  if (t.take('ORDER BY')) {
    query.order = t.many(() => ({
      value: expression(t),
      way: t.take('ASC', 'DESC'),
      nulls: t.take('NULLS FIRST', 'NULLS LAST'),
    }));
  }
  return query;
}

function insert(t) {
  t.take('INTO');
  const table = tableName(t);
  const names = t.peek().key === '(' ? t.names() : undefined;
  return { kind: 'insert', table, names, values: t.need('VALUES') && t.inside(() => t.many(() => expression(t))) };
}

function create(t) {
  const table = { kind: 'create', isDdl: true, columns: [], indexes: [] };
  for (let word; (word = t.take('SET', 'MULTISET', 'VOLATILE'));) table[word.toLowerCase()] = true;
  table.table = t.need('TABLE') && tableName(t);
  const element = () => {
    if (t.take('PRIMARY KEY')) return table.indexes.push({ type: 'K', unique: true, names: t.names() });
    if (t.take('CHECK')) return (table.check = t.inside(() => expression(t)));
    const column = { name: t.next('name'), type: readType(t) };
    const traits = ['NOT NULL', 'PRIMARY KEY', 'UPPERCASE', 'FORMAT', 'DEFAULT', 'GENERATED ALWAYS AS IDENTITY'];
    for (let trait; (trait = t.take(...traits));) {
      if (trait === 'PRIMARY KEY') table.indexes.push({ type: 'K', unique: true, names: [column.name] });
      else if (trait === 'NOT NULL') column.notNull = true;
      else if (trait === 'UPPERCASE') column.type.uppercase = true;
      else if (trait === 'FORMAT') column.type.format = t.next('string');
      else if (trait === 'DEFAULT') column.initial = primary(t);
      else column.identity = true;
    }
    return table.columns.push(column);
  };
  t.inside(() => t.many(element));
  table.noPrimaryIndex = t.take('NO PRIMARY INDEX');
  for (let index; (index = t.take('UNIQUE PRIMARY INDEX', 'PRIMARY INDEX', 'UNIQUE INDEX', 'INDEX'));) {
    table.indexes.push({
      type: index.includes('PRIMARY') ? 'P' : 'S',
      unique: index.startsWith('UNIQUE'),
      names: t.names(),
    });
  }
  table.preserves = t.take('ON COMMIT') && t.need('PRESERVE ROWS', 'DELETE ROWS') === 'PRESERVE ROWS';
  return table;
}

function statement(t) {
  if (t.take('LOCKING TABLE', 'LOCKING ROW')) {
    const table = t.peek().key === 'FOR' ? undefined : tableName(t);
    t.need('FOR ACCESS', 'FOR READ', 'FOR WRITE', 'FOR EXCLUSIVE');
    t.take('NOWAIT');
    if (t.peek().key === '<end>') return { kind: 'lock', table };
  }
  if (t.take('WITH')) {
    const named = { name: t.next('name'), query: t.need('AS') && derived(t) };
    return { ...select(t), named };
  }
  if (t.take('INSERT', 'INS')) return insert(t);
  if (t.take('UPDATE', 'UPD')) {
    const table = tableName(t);
    const sets = t.need('SET') && t.many(() => ({ name: t.next('name'), value: t.need('=') && expression(t) }));
    return { kind: 'update', table, sets, where: where(t), otherwise: t.take('ELSE INSERT', 'ELSE INS') && insert(t) };
  }
  const onDatabase = t.take('CREATE DATABASE', 'DELETE DATABASE', 'DROP DATABASE');
  if (onDatabase) {
    const name = t.next('name');
    if (t.take('FROM')) t.next('name');
    if (t.take('AS PERM =')) t.next('number');
    return { kind: 'database', isDdl: true, name, empties: onDatabase === 'DELETE DATABASE' };
  }
  if (t.take('DELETE FROM'))
    return { kind: 'delete', table: tableName(t), where: t.take('ALL') ? undefined : where(t) };
  if (t.take('CREATE')) return create(t);
  if (t.take('DROP TABLE')) return { kind: 'drop', isDdl: true, table: tableName(t) };
  if (t.take('SET SESSION CHARACTER SET UNICODE PASS THROUGH ON'))
    return { kind: 'set', isDdl: true, passThrough: true };
  if (t.take('SET TIME ZONE INTERVAL -', 'SET TIME ZONE INTERVAL'))
    return t.next('string') && t.need('HOUR TO MINUTE') && { kind: 'set' };
  if (t.take('SET QUERY_BAND =')) {
    if (!/^([^=;]+=[^;]*; *)+$/.test(t.next('string'))) fail(9725, 'Invalid query band format.');
    return t.need('FOR SESSION') && { kind: 'set' };
  }
  return select(t);
}

function parseRequest(sql) {
  const t = new Tokens(sql);
  const statements = [statement(t)];
  while (t.take(';') && t.peek().key !== '<end>') statements.push(statement(t));
  t.need('<end>');
  if (statements.length > 1 && statements.some(({ isDdl }) => isDdl))
    fail(3576, 'Data definition not valid unless solitary.');
  return { statements, markers: t.markers };
}

module.exports = { parseRequest };
