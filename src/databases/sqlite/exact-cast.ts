// SQLite's own CAST makes 2024 of '2024-05-06' and 0 of 'abc'. SQL that was written for Teradata calls these instead.
import type Sqlite from 'better-sqlite3';
import { parseSchema } from '../../schema/text';
import { conversion } from '../../schema/values/checks';
import { formatItems, formatMoment, momentReader } from '../../schema/values/date-format';
import { parseMoment, printMoment } from '../../schema/values/times';
import { checkText, shown, wouldChange } from '../../schema/values/verdict';
import { asSqliteNumber } from './affinity';
import { largest } from './declared-types';
import { addExactArithmetic, refuse } from './exact-arithmetic';

type Scalar = string | number | bigint | Buffer | null;
type Cast = (text: string) => Scalar;

function castTo(typeName: string, format: string): Cast {
  const { type } = parseSchema(`value ${typeName}`).columns[0];
  const check = conversion(largest('clob'), type, false);
  const read = momentReader(formatItems(format) ?? []);
  return (given) => {
    const moment = read(given) ?? (type.kind === 'date' ? parseMoment(given) : undefined);
    // A cast to DATE is how SQL asks for the day of a timestamp.
    const text = moment ? printMoment(type.kind === 'date' ? { date: moment.date } : moment) : given;
    const verdict = checkText(check, text) ?? text;
    if (typeof verdict === 'object') {
      return refuse(
        format && !moment ? `${shown(given)} is no ${typeName} in the FORMAT '${format}'` : verdict.message,
      );
    }
    if (type.kind === 'float') return verdict === 'NaN' ? verdict : Number(verdict);
    if (type.kind === 'integer') return BigInt(verdict);
    if (type.kind !== 'decimal' && type.kind !== 'number') return verdict;
    return asSqliteNumber(verdict) ?? refuse(wouldChange(verdict, 'a SQLite number', 'it would lose digits').message);
  };
}

/** Adds `lobport_cast(value, type, format)` and `lobport_format(value, format)` to a connection. */
export function addExactCasts(db: Sqlite.Database): void {
  addExactArithmetic(db);
  const options = { deterministic: true, safeIntegers: true };
  const casts = new Map<string, Cast>();
  db.function('lobport_cast', options, (value: Scalar, type: string, format: string) => {
    const key = `${type}\0${format}`;
    if (!casts.has(key)) casts.set(key, castTo(type, format));
    return value === null ? null : casts.get(key)?.(String(value));
  });
  db.function('lobport_format', options, (value: Scalar, format: string) => {
    if (value === null) return null;
    const [moment, items] = [parseMoment(String(value)), formatItems(format)];
    return (moment && items && formatMoment(moment, items)) ?? refuse(`${shown(String(value))} has no form ${format}`);
  });
}
