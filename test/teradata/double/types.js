// Integers are bigints, floats are numbers and bytes are Uint8Arrays. All else is text, decimals included.
const { createHash } = require('node:crypto');
const { fail } = require('./errors');

const INTEGER_BITS = { BYTEINT: 8, SMALLINT: 16, INTEGER: 32, BIGINT: 64 };
const MAX_LOB = 2_097_088_000;
const FIELDS = ['YEAR', 'MONTH', 'DAY', 'HOUR', 'MINUTE', 'SECOND'];
const ALIASES = { INT: 'INTEGER', NUMERIC: 'DECIMAL', REAL: 'FLOAT', CHARACTER: 'CHAR' };

const isText = ({ name }) => ['CHAR', 'VARCHAR', 'CLOB', 'JSON', 'XML'].includes(name);
const isBytes = ({ name }) => ['BYTE', 'VARBYTE', 'BLOB'].includes(name);
const isLob = ({ name }) => ['BLOB', 'CLOB', 'JSON', 'XML'].includes(name);
const isExact = ({ name }) => name in INTEGER_BITS || name === 'DECIMAL' || name === 'NUMBER';
const isNumeric = (type) => isExact(type) || type.name === 'FLOAT';

function readType(tokens) {
  const count = () =>
    Number(tokens.next('number')) * 1024 ** [undefined, 'K', 'M', 'G'].indexOf(tokens.take('K', 'M', 'G'));
  const sizes = () =>
    tokens.peek().key === '(' ? tokens.inside(() => tokens.many(() => (tokens.take('*') ? 38 : count()))) : [];
  const word = tokens.next('key');
  const name = ALIASES[word] ?? word;
  if (name in INTEGER_BITS || name === 'FLOAT' || name === 'DATE') return { name };
  if (name === 'PERIOD' || name === 'LOCATOR') {
    const of = tokens.inside(() => readType(tokens));
    return { name: `${name}(${of.name})`, of, scale: of.scale };
  }
  if (name === 'INTERVAL') {
    const from = tokens.need(...FIELDS);
    const [digits = 2, ownScale] = sizes();
    const to = tokens.take('TO') && tokens.need(...FIELDS);
    const scale = (to ?? from) === 'SECOND' ? (sizes()[0] ?? ownScale ?? 6) : 0;
    return { name: `INTERVAL ${from}${to ? ` TO ${to}` : ''}`, digits, scale };
  }
  const [size, scale] = sizes();
  if (name === 'TIME' || name === 'TIMESTAMP') {
    return { name: tokens.take('WITH TIME ZONE') ? `${name} WITH TIME ZONE` : name, scale: size ?? 6 };
  }
  if (name === 'DECIMAL' || name === 'NUMBER') {
    if (size > 38) fail(3784, 'The number of digits specified must be between 1 and 38.');
    return size || name === 'DECIMAL' ? { name, precision: size ?? 5, scale: scale ?? 0 } : { name };
  }
  if (!isText({ name }) && !isBytes({ name })) tokens.expected('a type');
  const latin = tokens.take('CHARACTER SET') ? tokens.need('LATIN', 'UNICODE') === 'LATIN' : undefined;
  const most = (isLob({ name }) ? MAX_LOB : 64_000) / (latin === false ? 2 : 1);
  if (size > most || size === 0) fail(3933, `The size of ${name} must be from 1 to ${most}.`);
  return { name, size: size ?? (isLob({ name }) ? most : 1), latin };
}

/** Rounds to a scale, as Teradata does without a word. */
function scaled(value, scale) {
  const [, sign, whole, fraction = ''] =
    /^\s*([+-]?)(\d*)(?:\.(\d*))?\s*$/.exec(typeof value === 'number' ? value.toFixed(40) : value) ?? [];
  if (!whole && !fraction) fail(2621, 'Bad character in format or data.');
  const digits = BigInt(whole + fraction.padEnd(scale, '0').slice(0, scale)) + (fraction[scale] >= '5' ? 1n : 0n);
  return sign === '-' ? -digits : digits;
}

/** With no zero before the point. */
function decimalText(digits, scale) {
  const text = String(digits < 0n ? -digits : digits).padStart(scale, '0');
  return `${digits < 0n ? '-' : ''}${scale ? `${text.slice(0, -scale)}.${text.slice(-scale)}` : text}`;
}

function toNumeric(value, to) {
  if (to.name === 'FLOAT')
    return Number.isFinite(Number(value)) ? Number(value) : fail(2621, 'Bad character in format or data.');
  if (to.name === 'NUMBER' && to.scale === undefined)
    return decimalText(scaled(value, 130), 130).replace(/\.?0*$/, '') || '0';
  const digits = scaled(value, to.scale ?? 0);
  const fits = to.precision
    ? String(digits).replace('-', '').length <= to.precision
    : BigInt.asIntN(INTEGER_BITS[to.name], digits) === digits;
  if (!fits) fail(2616, 'Numeric overflow occurred during computation.');
  return to.precision ? decimalText(digits, to.scale) : digits;
}

function toDate(value, from, to) {
  if (isExact(from))
    return toDate(
      String(BigInt(value) + 19_000_000n)
        .padStart(8, '0')
        .replace(/(..)(..)$/, '-$1-$2'),
      to,
      to,
    );
  // Text is read by the column's FORMAT, which by default is YY/MM/DD.
  const isReadable = !isText(from) || to.format === 'YYYY-MM-DD';
  return isReadable && new Date(value).toJSON()?.slice(0, 10) === value ? value : fail(2665, 'Invalid date.');
}

function toTime(value, from, to) {
  const [, day, clock, fraction = '', zone] =
    /^(\d{4}-\d\d-\d\d )?((?:[01]\d|2[0-3]):\d\d:\d\d)(?:\.(\d+))?([+-]\d\d:\d\d)?$/.exec(value) ?? [];
  const isValid = clock && Boolean(day) === to.name.startsWith('TIMESTAMP') && fraction.length <= to.scale;
  if (!isValid || (isText(from) && to.format)) fail(6760, 'Invalid timestamp.');
  return `${day ?? ''}${clock}${to.scale ? `.${fraction.padEnd(to.scale, '0')}` : ''}${to.name.endsWith('ZONE') ? (zone ?? '+00:00') : ''}`;
}

/** `how` says whether the session is in ANSI mode, and whether this is a CAST or an assignment. */
function convert(value, from, to, how) {
  if (from.name !== 'NULL' && isBytes(from) !== isBytes(to))
    fail(3532, 'Conversion between BYTE data and other types is illegal.');
  if (value === null) return null;
  if (isBytes(to)) {
    if (value.length > to.size && how.ansi && !how.isCast) fail(3996, 'Right truncation of string data.');
    if (to.name !== 'BYTE') return value.subarray(0, to.size);
    return Uint8Array.from({ length: to.size }, (_, at) => value[at] ?? 0);
  }
  // A cast makes one string of text, markup and all, and gives only the characters of a document.
  if (to.name === 'XML' && from.name !== 'XML') {
    if (Buffer.byteLength(value) > 65_536) fail(9134, 'Only a value of up to 64 KB can be cast to XML.');
    return value.replaceAll('<', '&lt;');
  }
  if (from.name === 'XML' && to.name !== 'XML') return convert(value.replace(/<.*?>/g, ''), { name: 'CLOB' }, to, how);
  if (to.name === 'JSON' && value === '') return '{}';
  if (isText(to)) {
    const text = to.uppercase ? String(value).toUpperCase() : String(value);
    if (to.latin && /[^\0-\xff€]/.test(text)) fail(6706, 'The string contains an untranslatable character.');
    if (how.ansi && /[^ ]/.test(text.slice(to.size))) fail(3996, 'Right truncation of string data.');
    return to.name === 'CHAR' ? text.slice(0, to.size).padEnd(to.size) : text.slice(0, to.size);
  }
  if (isNumeric(to)) return toNumeric(value, to);
  if (to.name === 'DATE') return toDate(value, from, to);
  if (to.name.startsWith('TIME')) return toTime(value, from, to);
  if (from.name !== to.name) fail(5407, `Invalid operation for ${to.name}.`);
  return to.of && to.of.name !== 'DATE'
    ? value
        .split(',')
        .map((bound) => toTime(bound, to.of, to.of))
        .join(',')
    : value;
}

/** Equal for values that compare as equal: spaces at the end of text do not count. */
function keyOf(value) {
  if (value === null) return '\0';
  return typeof value === 'object' ? Buffer.from(value).toString('hex') : String(value).replace(/ +$/, '');
}

function compare(a, aType, b, bType) {
  if (isLob(aType) || isLob(bType)) fail(5690, 'LOBs are not allowed to be hashed.');
  let pair = [keyOf(a), keyOf(b)];
  if (typeof a === 'bigint' && typeof b === 'bigint') pair = [a, b];
  else if (isExact(aType) && isExact(bType)) pair = [scaled(a, 130), scaled(b, 130)];
  // Text meets a number by way of FLOAT.
  else if (isNumeric(aType) || isNumeric(bType)) pair = [Number(a), Number(b)];
  else if (aType.caseBlind && bType.caseBlind) pair = pair.map((text) => text.toUpperCase());
  return pair[0] < pair[1] ? -1 : pair[0] > pair[1] ? 1 : 0;
}

function hashOf(values) {
  return values.every((value) => value === null)
    ? new Uint8Array(4)
    : createHash('md5').update(values.map(keyOf).join('\n')).digest().subarray(0, 4);
}

module.exports = { MAX_LOB, compare, convert, hashOf, isBytes, isLob, isText, keyOf, readType };
