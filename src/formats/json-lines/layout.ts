import { invalidOption } from '../../errors';
import type { Layout, Outline } from '../nested';
import { JsonWriter } from './writer';

export interface ObjectSpec {
  readonly fields?: readonly (readonly [name: string, column: string])[];
  /** The record is this column's value alone. */
  readonly value?: string;
  readonly lists?: Readonly<Record<string, ObjectSpec | undefined>>;
}

export function jsonLayout(spec: ObjectSpec, outline: Outline, embedsJson: boolean, isTop = true): Layout {
  const { fields, value } = spec;
  const lists = outline.lists.map(({ name }) => name);
  if (value !== undefined && (fields || lists.length > 0)) {
    const message = `A record that is the \`value\` of "${value}" has no place for fields or lists.`;
    throw invalidOption(message, 'Use `fields` instead.');
  }
  return {
    columns: value === undefined ? fields?.map(([, column]) => column) : [value],
    lists: outline.lists.map(({ name, children }) => jsonLayout(spec.lists?.[name] ?? {}, children, embedsJson, false)),
    writer(schema) {
      const members = value === undefined ? (fields ?? schema.columns.map(({ name }) => [name, name] as const)) : value;
      return new JsonWriter({ members, lists, embedsJson, isTop }, schema);
    },
  };
}
