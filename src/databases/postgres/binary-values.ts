// PostgreSQL's binary forms, from lobport's exact ones. Binary COPY casts nothing, so each goes by the column's real type.
import { readText, type ByteBuffer } from '../../lobs/byte-buffer';
import { nearestSingle, readInteger } from '../../schema/values/numbers';
import { epochDay, isInfinite, parseMoment, readPair, type Moment } from '../../schema/values/times';
import { isDigit } from '../../schema/values/verdict';

/** Appends a field's length and its value. The caller has reserved `ENCODER_ROOM` bytes and the field's own length. */
export type ValueEncoder = (out: ByteBuffer, bytes: Buffer, start: number, end: number) => void;
export const ENCODER_ROOM = 32;

const MINUS = 0x2d;
const POINT = 0x2e;
const TWO_32 = 2 ** 32;
const MICROS_PER_SECOND = 1_000_000;
const SECONDS_PER_DAY = 86_400;
/** PostgreSQL counts from 2000-01-01. */
const EPOCH_DAY = 10_957;
const POWERS_OF_TEN = Int32Array.of(1, 10, 100, 1000);
const NUMERIC_SIGNS: Readonly<Record<string, number>> = { NaN: 0xc000, Infinity: 0xd000, '-Infinity': 0xf000 };

/** Writes the length, and returns where the value goes. */
function field(out: ByteBuffer, length: number): number {
  out.view.setInt32(out.length, length);
  out.length += 4 + length;
  return out.length - length;
}

const int8: ValueEncoder = (out, bytes, start, end) => {
  const at = field(out, 8);
  if (end - start > 15) return out.view.setBigInt64(at, BigInt(bytes.toString('latin1', start, end)));
  const value = readInteger(bytes, start, end);
  out.view.setInt32(at, Math.floor(value / TWO_32));
  out.view.setUint32(at + 4, value);
};

/** Digits in base 10,000, grouped outwards from the point. The server strips the zeros at either end. */
const numeric: ValueEncoder = (out, bytes, start, end) => {
  const first = bytes[start] === MINUS ? start + 1 : start;
  if (!isDigit(bytes[first])) {
    const at = field(out, 8);
    out.view.setInt32(at, 0);
    return out.view.setUint32(at + 4, NUMERIC_SIGNS[bytes.toString('latin1', start, end)] << 16);
  }
  let point = first;
  while (point < end && bytes[point] !== POINT) point++;
  const scale = point < end ? end - point - 1 : 0;
  const wholeGroups = (point - first + 3) >> 2;
  const groups = wholeGroups + ((scale + 3) >> 2);
  const { view } = out;
  let at = field(out, 8 + 2 * groups);
  view.setUint16(at, groups);
  view.setInt16(at + 2, wholeGroups - 1);
  view.setUint16(at + 4, first > start ? 0x4000 : 0);
  view.setUint16(at + 6, scale);
  at += 8;
  let group = 0;
  let missing = 4 - ((first - point) & 3);
  for (let from = first; from < end; from++) {
    if (from === point) continue;
    group = group * 10 + bytes[from] - 0x30;
    if (--missing === 0) {
      view.setInt16(at, group);
      at += 2;
      group = 0;
      missing = 4;
    }
  }
  if (missing < 4) view.setInt16(at, group * POWERS_OF_TEN[missing]);
};

/** A date with four digits of year and no ` BC`, which is read straight from its bytes. */
function isCommon(bytes: Buffer, start: number, end: number): boolean {
  return bytes[start + 4] === MINUS && isDigit(bytes[end - 1]);
}

function readDay(bytes: Buffer, at: number): number {
  const year = readPair(bytes, at) * 100 + readPair(bytes, at + 2);
  return epochDay(year, readPair(bytes, at + 5), readPair(bytes, at + 8)) - EPOCH_DAY;
}

function dayOf({ date }: Moment): number {
  return date ? epochDay(date.year, date.month, date.day) - EPOCH_DAY : 0;
}

/** Microseconds since midnight of the time at `at`. */
function readClock(bytes: Buffer, at: number, end: number): number {
  let micros =
    (readPair(bytes, at) * 3600 + readPair(bytes, at + 3) * 60 + readPair(bytes, at + 6)) * MICROS_PER_SECOND;
  if (at + 8 < end && bytes[at + 8] === POINT) {
    for (let digit = at + 9, unit = 100_000; digit < end && isDigit(bytes[digit]); digit++, unit /= 10) {
      micros += (bytes[digit] - 0x30) * unit;
    }
  }
  return micros;
}

/** Seconds east of UTC of the offset after the time at `at`, or 0. */
function readOffset(bytes: Buffer, at: number, end: number): number {
  let sign = at + 8;
  while (sign < end && (isDigit(bytes[sign]) || bytes[sign] === POINT)) sign++;
  if (sign + 6 > end) return 0;
  const seconds = sign + 9 <= end && bytes[sign + 6] === 0x3a ? readPair(bytes, sign + 7) : 0;
  return (
    (bytes[sign] === MINUS ? -1 : 1) * (readPair(bytes, sign + 1) * 3600 + readPair(bytes, sign + 4) * 60 + seconds)
  );
}

/** Writes `days` and `micros` as one count of microseconds, which a double could not hold. */
function setMicros(view: DataView, at: number, days: number, micros: number): void {
  const dayMicros = SECONDS_PER_DAY * MICROS_PER_SECOND;
  const low = days * (dayMicros % TWO_32) + micros;
  view.setInt32(at, days * Math.floor(dayMicros / TWO_32) + Math.floor(low / TWO_32));
  view.setUint32(at + 4, low);
}

const date: ValueEncoder = (out, bytes, start, end) => {
  if (isCommon(bytes, start, end)) return out.view.setInt32(field(out, 4), readDay(bytes, start));
  const text = bytes.toString('latin1', start, end);
  const limit = 2 ** 31 - 1;
  // A day past the range is sent as one that the server refuses, and not as the one that it would wrap to.
  const day = isInfinite(text)
    ? text.startsWith('-')
      ? -limit - 1
      : limit
    : Math.max(-limit, Math.min(dayOf(parseMoment(text) as Moment), limit - 1));
  out.view.setInt32(field(out, 4), day);
};

const timestamp: ValueEncoder = (out, bytes, start, end) => {
  const at = field(out, 8);
  const micros = (clock: number): number =>
    readClock(bytes, clock, end) - readOffset(bytes, clock, end) * MICROS_PER_SECOND;
  if (isCommon(bytes, start, end)) return setMicros(out.view, at, readDay(bytes, start), micros(start + 11));
  const text = bytes.toString('latin1', start, end);
  const limit = 2n ** 63n - 1n;
  if (isInfinite(text)) return out.view.setBigInt64(at, text.startsWith('-') ? -limit - 1n : limit);
  const days = BigInt(dayOf(parseMoment(text) as Moment));
  const count = days * BigInt(SECONDS_PER_DAY * MICROS_PER_SECOND) + BigInt(micros(start + text.indexOf(' ') + 1));
  out.view.setBigInt64(at, count >= limit || count < -limit ? limit - 1n : count);
};

const timetz: ValueEncoder = (out, bytes, start, end) => {
  const at = field(out, 12);
  setMicros(out.view, at, 0, readClock(bytes, start, end));
  out.view.setInt32(at + 8, -readOffset(bytes, start, end));
};

/** Marks a type whose binary form is its bytes, after this prefix. Only these can be sent from a LOB handle. */
export type Encoding = ValueEncoder | { readonly prefix: Buffer };

const AS_IT_IS = { prefix: Buffer.alloc(0) };

/** By the name of the base type; `enum` stands for every enum. A table with any other type is sent as text. */
export const ENCODINGS: Readonly<Partial<Record<string, Encoding>>> = {
  text: AS_IT_IS,
  varchar: AS_IT_IS,
  bpchar: AS_IT_IS,
  bytea: AS_IT_IS,
  json: AS_IT_IS,
  enum: AS_IT_IS,
  jsonb: { prefix: Buffer.of(1) },
  bool: (out, bytes, start) => out.view.setUint8(field(out, 1), bytes[start] === 0x74 ? 1 : 0),
  int2: (out, bytes, start, end) => out.view.setInt16(field(out, 2), readInteger(bytes, start, end)),
  int4: (out, bytes, start, end) => out.view.setInt32(field(out, 4), readInteger(bytes, start, end)),
  int8,
  oid: (out, bytes, start, end) => out.view.setUint32(field(out, 4), readInteger(bytes, start, end)),
  float4: (out, bytes, start, end) =>
    out.view.setFloat32(field(out, 4), nearestSingle(bytes.toString('latin1', start, end))),
  float8: (out, bytes, start, end) => out.view.setFloat64(field(out, 8), Number(readText(bytes, start, end))),
  numeric,
  date,
  time: (out, bytes, start, end) => setMicros(out.view, field(out, 8), 0, readClock(bytes, start, end)),
  timetz,
  timestamp,
  timestamptz: timestamp,
  uuid: (out, bytes, start, end) => {
    out.bytes.write(bytes.toString('latin1', start, end).replace(/[{}-]/g, ''), field(out, 16), 16, 'hex');
  },
};
