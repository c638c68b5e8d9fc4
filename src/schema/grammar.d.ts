// The parser that tools/build-grammars.mjs generates from schema.peggy.
import type { Schema } from './types';

export function parse(text: string, options: { dialects: readonly string[] }): Schema;
