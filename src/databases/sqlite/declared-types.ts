import { unboundedLob, type ColumnType, type LobType } from '../../schema/types';

/** The driver holds a value whole, and takes none longer than the longest JavaScript string. */
export const MAX_VALUE_BYTES = 536_870_888;

/** A REAL column in which NaN is stored as text, since SQLite would make NULL of it. */
export const REAL_OR_NAN = 'REAL_OR_NAN';

/** Likewise, a DECIMAL column in which NaN is stored as text. */
export const DECIMAL_OR_NAN = 'DECIMAL_OR_NAN';

export type Affinity = 'integer' | 'text' | 'none' | 'real' | 'numeric';

/** SQLite's own rule. */
export function affinityOf(declared: string): Affinity {
  if (/INT/i.test(declared)) return 'integer';
  if (/CHAR|CLOB|TEXT/i.test(declared)) return 'text';
  if (declared === '' || /BLOB/i.test(declared)) return 'none';
  return /REAL|FLOA|DOUB/i.test(declared) ? 'real' : 'numeric';
}

export function largest(kind: LobType['kind']): LobType {
  return unboundedLob(kind, MAX_VALUE_BYTES);
}

/** What a declared type says of its values; undefined where it says nothing that lobport knows. */
export function meaningOf(declared: string): ColumnType | undefined {
  const name = declared.toUpperCase();
  const [first, second] = (/\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\)/.exec(name) ?? [])
    .slice(1)
    .map((size) => size && Number(size));
  const size = typeof first === 'number' ? first : undefined;
  if (/^(DEC|NUMERIC|NUMBER)/.test(name)) {
    if (!size) return { kind: 'number' };
    return { kind: size <= 38 ? 'decimal' : 'number', precision: size, scale: Number(second ?? 0) };
  }
  if (/^BOOL/.test(name)) return { kind: 'boolean' };
  if (name === 'DATE') return { kind: 'date' };
  if (/^(TIME|DATETIME)/.test(name)) {
    const kind = /^(TIMESTAMP|DATETIME)/.test(name) ? 'timestamp' : 'time';
    return { kind, precision: Math.min(size ?? 6, 6), zoned: /TZ|WITH TIME ZONE/.test(name) };
  }
  if (/^JSON(?!B)/.test(name)) return largest('json');
  if (/^XML/.test(name)) return largest('xml');
  if (/BLOB|BINARY|^(VAR)?BYTEA?\b/.test(name)) return largest('blob');
  if (/^(INTERVAL|POINT)/.test(name)) return undefined;
  switch (affinityOf(name)) {
    case 'integer':
      return { kind: 'integer', bytes: 8 };
    case 'real':
      return { kind: 'float', bytes: 8 };
    case 'text':
      return size && /CHAR/.test(name) ? { kind: 'varchar', size, unit: 'characters' } : largest('clob');
    default:
      return undefined;
  }
}
