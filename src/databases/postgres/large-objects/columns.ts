// A large object lies outside the rows, and a column of type `oid` or `lo` holds its number. Such a column may as well
// hold numbers that name nothing, so this file decides when a column stands for the objects' content.
import { MAX_LARGE_OBJECT_BYTES, isBinary, isDeferred, isLob, unboundedLob, type Column } from '../../../schema/types';
import type { StoredColumn } from '../../contract';
import type { Connection } from '../connection';

/** The type of the `lo` extension, in whichever schema that is installed. */
const LO_TYPE = /(^|\.)lo$/;

export function asContent(column: StoredColumn): StoredColumn {
  return { ...column, type: unboundedLob('blob', MAX_LARGE_OBJECT_BYTES), isReference: true, check: undefined };
}

export function asLargeObject(column: Column): Column {
  return { ...column, native: { dialect: 'postgres', type: 'oid' } };
}

/** Whether a column was read from large objects, or is meant for them. */
export function isLargeObject({ type, native }: Column): boolean {
  if (!isLob(type) || native?.dialect !== 'postgres') return false;
  return native.type === 'oid' || LO_TYPE.test(native.type) || type.size === MAX_LARGE_OBJECT_BYTES;
}

/** Whether values that are bound for an `oid` column are content. Inline text is not, since it may spell a number. */
export function bringsContent(incoming: Column): boolean {
  return isBinary(incoming.type) || isDeferred(incoming.type) || isLargeObject(incoming);
}

/** SQL for a large object's size in bytes, which reads none of them. 262144 is the mode for reading. */
export function sizeOf(number: string): string {
  return `(SELECT lo_lseek64(opened, 0, 2) + lo_close(opened) FROM lo_open(${number}, 262144) AS opened)`;
}

export function contentOf(number: string, asText: boolean): string {
  return asText ? `convert_from(lo_get(${number}), 'UTF8')` : `lo_get(${number})`;
}

/** `values` is a query of one column: numbers, or arrays of them. */
export async function namesObjects(connection: Connection, column: StoredColumn, values: string): Promise<boolean> {
  const numbers = `(${values}) AS candidates (value)`;
  const naming = `EXISTS (SELECT FROM pg_largeobject_metadata) AND EXISTS (SELECT FROM ${numbers}
    JOIN pg_largeobject_metadata object ON object.oid = ${column.storedAs === 'oid' ? 'value' : 'ANY (value)'})`;
  // With no value to go by, the type `lo` says what the column is for.
  const unused =
    LO_TYPE.test(column.native?.type ?? '') && `NOT EXISTS (SELECT FROM ${numbers} WHERE value IS NOT NULL)`;
  return (await connection.query(`SELECT ${naming} OR ${unused}`)).rows[0][0] === 't';
}
