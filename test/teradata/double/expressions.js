// An expression as its type and a function of `{ row, rows, values }`: the row, the rows of an aggregate, the parameters.
const { fail } = require('./errors');
const { MAX_LOB, compare, convert, hashOf, isBytes, isLob, isText } = require('./types');

const [INTEGER, BIGINT, TRUTH] = [{ name: 'INTEGER' }, { name: 'BIGINT' }, { name: 'TRUTH' }];
const AGGREGATES = ['COUNT', 'MAX', 'MIN', 'SUM'];

/** NULL if any argument is. */
const strict = (type, args, apply) => ({
  type,
  get(env) {
    const values = args.map(({ get }) => get(env));
    return values.includes(null) ? null : apply(...values);
  },
});
const comparing = (test) => (a, b) => strict(TRUTH, [a, b], (x, y) => test(compare(x, a.type, y, b.type)));
const arithmetic = (apply) => (a, b) => strict(BIGINT, [a, b], (x, y) => apply(BigInt(x), BigInt(y)));
const divisor = (value) => value || fail(2618, 'Invalid calculation: division by zero.');
const logical = (decisive) => (a, b) => ({
  type: TRUTH,
  get(env) {
    const pair = [a.get(env), b.get(env)];
    return pair.includes(decisive) ? decisive : pair.includes(null) ? null : !decisive;
  },
});
const measuring = (accepts, measure) => (a) =>
  accepts(a.type)
    ? strict(isLob(a.type) ? BIGINT : INTEGER, [a], (value) => BigInt(measure(value)))
    : fail(3580, 'Illegal use of a length function.');
const aggregate = (type, a, fold) => ({
  type,
  get: (env) => fold(env.rows.map((row) => a.get({ ...env, row })).filter((value) => value !== null)),
});
const extreme = (sign) => (a) =>
  aggregate(a.type, a, (values) =>
    values.reduce(
      (best, value) => (best === null || compare(value, a.type, best, a.type) === sign ? value : best),
      null,
    ),
  );
/** Of a CASE or a COALESCE, neither of which may give a LOB. */
const firstType = (args) =>
  args.some(({ type }) => isLob(type))
    ? fail(5771, 'A LOB can appear in a CASE expression only when it is cast.')
    : (args.find(({ type }) => type.name !== 'NULL')?.type ?? INTEGER);

const OPERATIONS = {
  NULL: () => ({ type: { name: 'NULL' }, get: () => null }),
  AND: logical(false),
  OR: logical(true),
  NOT: (a) => strict(TRUTH, [a], (value) => !value),
  'IS NULL': (a) => ({ type: TRUTH, get: (env) => a.get(env) === null }),
  '=': comparing((order) => order === 0),
  '<>': comparing((order) => order !== 0),
  '<': comparing((order) => order < 0),
  '<=': comparing((order) => order <= 0),
  '>': comparing((order) => order > 0),
  '>=': comparing((order) => order >= 0),
  LIKE: (a, b) =>
    strict(TRUTH, [a, b], (text, pattern) => {
      const source = pattern.replace(/[^a-z\d]/gi, (symbol) => ({ '%': '.*', _: '.' })[symbol] ?? `\\${symbol}`);
      return new RegExp(`^${source}$`, 's').test(text);
    }),
  '+': arithmetic((a, b) => a + b),
  '-': arithmetic((a, b) => a - b),
  '*': arithmetic((a, b) => a * b),
  '/': arithmetic((a, b) => a / divisor(b)),
  MOD: arithmetic((a, b) => a % divisor(b)),
  '||'(a, b) {
    if (isBytes(a.type) !== isBytes(b.type)) fail(3532, 'Conversion between BYTE data and other types is illegal.');
    const isLarge = isLob(a.type) || isLob(b.type);
    const name = isBytes(a.type) ? (isLarge ? 'BLOB' : 'VARBYTE') : isLarge ? 'CLOB' : 'VARCHAR';
    const size = Math.min((a.type.size ?? 40) + (b.type.size ?? 40), isLarge ? MAX_LOB : 64_000);
    return strict({ name, size }, [a, b], (x, y) => (isBytes(a.type) ? Buffer.concat([x, y]) : `${x}${y}`));
  },
  CASE: (...args) => ({
    type: firstType(args.filter((_, at) => at % 2 === 1 || at === args.length - 1)),
    get(env) {
      const when = args.findIndex((test, at) => at % 2 === 0 && at < args.length - 1 && test.get(env));
      return args.at(when < 0 ? -1 : when + 1).get(env);
    },
  }),
  COALESCE: (...args) => ({
    type: firstType(args),
    get: (env) => args.reduce((found, { get }) => found ?? get(env), null),
  }),
  CREATEXML: (a) => strict({ name: 'XML', size: MAX_LOB }, [a], (text) => text),
  BYTES: measuring(isBytes, (value) => value.length),
  CHARACTER_LENGTH: measuring(
    (type) => isText(type) && !['JSON', 'XML'].includes(type.name),
    (value) => value.length,
  ),
  OCTET_LENGTH: measuring(
    (type) => isText(type) && !isLob(type),
    (value) => Buffer.byteLength(value),
  ),
  SUBSTR: (...args) =>
    strict(args[0].type, args, (value, start, length) => {
      if (length < 0) fail(2663, 'SUBSTR: string subscript out of bounds.');
      return value.slice(Math.max(0, Number(start) - 1), Number(start) - 1 + Number(length));
    }),
  HASHROW: (...args) =>
    args.some(({ type }) => isLob(type))
      ? fail(5690, 'LOBs are not allowed to be hashed.')
      : { type: { name: 'BYTE', size: 4 }, get: (env) => hashOf(args.map(({ get }) => get(env))) },
  HASHBUCKET: (a) => strict(INTEGER, [a], (hash) => BigInt(Buffer.from(hash).readUInt32BE() >>> 12)),
  COUNT: (a) => aggregate({ name: 'DECIMAL', precision: 15, scale: 0 }, a, (values) => String(values.length)),
  SUM: (a) =>
    aggregate(BIGINT, a, (values) =>
      values.length > 0 ? values.reduce((sum, value) => sum + BigInt(value), 0n) : null,
    ),
  MAX: extreme(1),
  MIN: extreme(-1),
};

const sameName = (a, b) => a?.toUpperCase() === b?.toUpperCase();

function positionOf(columns, name) {
  const at = columns.findIndex((column) => sameName(column.name, name));
  return at >= 0 ? at : fail(5628, `Column ${name} not found.`);
}

/** `scope` has the columns in reach, the parameters' types and the session. */
function compile(node, scope) {
  const constant = (type, value) => ({ type, get: () => value });
  if (node.column !== undefined) {
    const at = positionOf(scope.columns, node.column);
    return { ...scope.columns[at], get: ({ row }) => row[at] };
  }
  if (node.marker !== undefined) return { type: scope.types[node.marker], get: ({ values }) => values[node.marker] };
  if (node.string !== undefined)
    return constant({ name: 'VARCHAR', size: node.string.length, caseBlind: node.caseBlind }, node.string);
  if (node.number?.includes('.')) return constant({ name: 'NUMBER' }, node.number);
  if (node.number) return constant(INTEGER, BigInt(node.number));
  if (node.op === 'DATABASE') return constant({ name: 'VARCHAR', size: 128 }, scope.session.database);
  const args = node.args.map((each) => compile(each, scope));
  if (!node.cast) return (OPERATIONS[node.op] ?? fail(3706, `Syntax error: there is no function ${node.op}.`))(...args);
  const [{ type: given, get }] = args;
  const from = node.serializes ? { name: 'CLOB', latin: true } : given;
  // A CLOB that is made of JSON or XML has the user's default character set, unless the cast names one.
  const isDefaulted = node.cast.name === 'CLOB' && ['JSON', 'XML'].includes(from.name);
  const type = { ...node.cast, latin: node.cast.latin ?? (isDefaulted || from.latin) };
  if (isText(type) && ['JSON', 'XML'].includes(from.name) && Boolean(type.latin) !== Boolean(from.latin))
    fail(3532, `${from.name} cannot be cast to text of that character set.`);
  return { type, get: (env) => convert(get(env), from, type, { ansi: scope.session.ansi, isCast: true }) };
}

const hasAggregate = (node) => AGGREGATES.includes(node.op) || Boolean(node.args?.some(hasAggregate));

module.exports = { compile, hasAggregate, positionOf, sameName };
