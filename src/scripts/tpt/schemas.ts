// A script's schemas, as lobport's.
import { checkSchema } from '../../schema/rules';
import { printSchema } from '../../schema/text';
import { isBinary, isSized, largestSize } from '../../schema/types';
import type { Column, ColumnType } from '../../schema/types';
import type { OperatorUse } from './operator-use';
import { Call, Named } from './plan';
import type { Scope } from './scope';
import type { Generated, SchemaDefinition, ScriptColumn } from './syntax';

const BYTES_PER_CHARACTER: Readonly<Record<string, number>> = { UTF8: 3, UTF16: 2 };

/** The schema that an operator names, or the table that it is to be generated from. Undefined if there is neither. */
export function schemaOf(scope: Scope, use: OperatorUse): SchemaDefinition | { generated: Generated } | undefined {
  const { argument, delimited = false } = use.reference;
  const name = argument ?? use.definition?.schema;
  if (!name) return undefined;
  const text = scope.variables.peek(scope.variables.text(name));
  if (scope.schemas.has(text.replace(/[\uFDD0\uFDD1]/g, '').toLowerCase())) {
    return scope.schemas.get(scope.nameOf(name).toLowerCase());
  }
  if (argument && !use.reference.namesSchema) return { generated: { table: argument, delimited } };
  throw scope.undefined('schema', name, argument ? use.at : (use.definition?.at ?? use.at));
}

export function columnsOf(
  scope: Scope,
  { columns = [], adjustsUnicode = false }: SchemaDefinition,
  inBinaryFile = false,
): ScriptColumn[] {
  return columns.map((column) => ({
    ...column,
    type: sized(column.type, scope.characterSet, adjustsUnicode, inBinaryFile),
  }));
}

/** A script counts bytes in its own character set, and rows travel as UTF-8. In a binary file, a CHAR's bytes are its width. */
function sized(type: ColumnType, characterSet = 'ASCII', adjustsUnicode: boolean, inBinaryFile: boolean): ColumnType {
  if (!isSized(type) || isBinary(type) || characterSet === 'ASCII') return type;
  const most = largestSize(type);
  const width = BYTES_PER_CHARACTER[characterSet] ?? 1;
  if (type.size >= most) return type;
  const size = Math.min(most, type.size * (adjustsUnicode ? width : 1));
  if (characterSet === 'UTF8' || (type.kind === 'char' && inBinaryFile)) return { ...type, size };
  return { ...type, size: Math.ceil(size / width), unit: 'characters' };
}

export function declaredSchema(scope: Scope, definition: SchemaDefinition, inBinaryFile: boolean): Named {
  const term = schemaTerm(columnsOf(scope, definition, inBinaryFile));
  return scope.intern(JSON.stringify([definition.at, term]), () => {
    if (scope.options.purpose === 'validate' && !scope.options.deferOverflow) checkRowSize(scope, definition);
    return new Named('schema', scope.nameOf(definition.name), term);
  });
}

export function schemaTerm(columns: readonly Column[]): Call {
  return new Call('defineSchema', printSchema({ columns }).trim());
}

/** The job defers overflow, so the validator passes over this rule. */
function checkRowSize(scope: Scope, definition: SchemaDefinition): void {
  const isUtf8 = scope.characterSet === 'UTF8';
  const columns = isUtf8 ? columnsOf(scope, definition) : (definition.columns ?? []);
  for (const found of checkSchema({ columns }).filter(({ code }) => code === 'ROW_TOO_LARGE')) {
    const remedy = `${found.remedy} TPT 17 and later defer the overflow by themselves, and so does \`lobport run\`.`;
    scope.report('error', { ...found, remedy }, definition.at);
  }
}
