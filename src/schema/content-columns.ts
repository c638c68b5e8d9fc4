import { unboundedLob, type Column, type Schema } from './types';

/**
 * The columns for a file that has no schema beside it. Nothing would tell its reader that the marks of an ANY column
 * are not part of the values, so such a column holds their content: as bytes if some are blobs, and otherwise as text.
 */
export function asContent(schema: Schema<unknown>): Schema<unknown> {
  const columns = schema.columns.map((column): Column => {
    const { type } = column;
    if (type.kind !== 'any') return column;
    return { ...column, type: type.holdsBytes ? unboundedLob('blob') : { kind: 'opaque' } };
  });
  return { ...schema, columns };
}
