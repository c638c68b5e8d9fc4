// Checks an expression against a schema, and makes a function of a row from it. NULL follows SQL's rules.
import { requireField } from '../../databases/problems';
import type { Batch } from '../../engine/batch';
import { UsageError, type Problem } from '../../errors';
import { indexOfName } from '../../schema/names';
import { isLob, isNumeric, type ColumnType, type Schema } from '../../schema/types';
import { invalidValue, shown } from '../../schema/values/verdict';
import {
  calculate,
  compareFractions,
  parseFraction,
  printFraction,
  type Arithmetic,
  type Fraction,
} from '../../schema/values/fractions';
import type { BinaryOperator, Comparator, Expression } from './syntax';

/** Text is held as one character for each byte of its UTF-8, which is quick to make and sorts by code point. */
interface Kinds {
  number: Fraction;
  text: string;
  condition: boolean;
}

type Kind = keyof Kinds | 'null';
type Datum = Kinds[keyof Kinds] | null;
export type Evaluate<T> = (batch: Batch, row: number) => T | null;

export interface Compiled {
  readonly kind: Kind;
  readonly evaluate: Evaluate<Datum>;
}

export interface ExpressionScope {
  readonly schema: Schema<unknown>;
  /** A number is given as its digits, so that none is lost. */
  readonly variables: Readonly<Record<string, string | { readonly number: string }>>;
}

/** Thrown for a row on which an expression has no value. That row is a bad one. */
export class RowError extends Error {
  constructor(
    readonly problem: Problem,
    readonly column?: number,
  ) {
    super(problem.message);
  }
}

const COMPARISONS: Readonly<Record<Comparator, (order: number) => boolean>> = {
  '=': (order) => order === 0,
  '<>': (order) => order !== 0,
  '<': (order) => order < 0,
  '<=': (order) => order <= 0,
  '>': (order) => order > 0,
  '>=': (order) => order >= 0,
};

function kindOf(type: ColumnType): 'number' | 'text' {
  return isNumeric(type) ? 'number' : 'text';
}

/** Throws UsageError for an unknown column, or for parts whose types do not go together. */
export function compileExpression(expression: Expression, scope: ExpressionScope): Compiled {
  const compile = (inner: Expression): Compiled => compileExpression(inner, scope);
  switch (expression.kind) {
    case 'null':
      return { kind: 'null', evaluate: () => null };
    case 'number':
    case 'text':
      return literal(expression.kind, expression.text);
    case 'variable': {
      const names = Object.keys(scope.variables);
      const value = scope.variables[names[indexOfName(names, expression.name)]];
      if (value === undefined) throw invalid(`@${expression.name} has no value.`, 'Give it among the variables.');
      return typeof value === 'string' ? literal('text', value) : literal('number', value.number);
    }
    case 'column':
      return column(requireField(scope.schema, expression.name), scope.schema);
    case 'cast': {
      const kind = kindOf(expression.type);
      return { kind, evaluate: as(kind, compile(expression.operand)) };
    }
    case 'not':
      return { kind: 'condition', evaluate: mapped(as('condition', compile(expression.operand)), (truth) => !truth) };
    case 'is-null': {
      const { evaluate } = compile(expression.operand);
      return { kind: 'condition', evaluate: (batch, row) => evaluate(batch, row) === null };
    }
    case 'chain':
      return chain(
        compile(expression.first),
        expression.rest.map(([operator, operand]) => [operator, compile(operand)]),
      );
    case 'case': {
      const tests = expression.cases.map(([test]) => as('condition', compile(test)));
      const results = [...expression.cases.map(([, result]) => result), expression.otherwise].map(compile);
      const [kind = 'null', other] = new Set(results.map((result) => result.kind).filter((each) => each !== 'null'));
      if (other) throw invalid('The results of a CASE must be all numbers or all text.', 'CAST those that differ.');
      // No match gives -1, which is the ELSE.
      const chosen = (batch: Batch, row: number): number => tests.findIndex((test) => test(batch, row));
      return { kind, evaluate: (batch, row) => (results.at(chosen(batch, row)) as Compiled).evaluate(batch, row) };
    }
  }
}

/** Numbers and text turn into each other, exactly or not at all. */
export function as<K extends keyof Kinds>(wanted: K, { kind, evaluate }: Compiled): Evaluate<Kinds[K]> {
  if (kind === wanted || kind === 'null') return evaluate as Evaluate<Kinds[K]>;
  if (wanted === 'condition') throw invalid('A value stands where a condition is needed.', 'Compare it with another.');
  if (kind === 'condition') throw invalid('A condition stands where a value is needed.', 'Put it in a CASE.');
  const converted =
    wanted === 'number'
      ? mapped(evaluate as Evaluate<string>, toNumber)
      : mapped(evaluate as Evaluate<Fraction>, toText);
  return converted as Evaluate<Kinds[K]>;
}

function mapped<T, U>(evaluate: Evaluate<T>, map: (value: T) => U): Evaluate<U> {
  return (batch, row) => {
    const value = evaluate(batch, row);
    return value === null ? null : map(value);
  };
}

function toNumber(text: string): Fraction {
  const fraction = parseFraction(text);
  if (fraction) return fraction;
  throw new RowError(invalidValue(Buffer.from(text, 'latin1').toString(), 'number', 'Correct the value.'));
}

function toText(fraction: Fraction): string {
  const text = printFraction(fraction);
  if (text !== undefined) return text;
  const message = `${shown(fraction.join('/'))} has no exact decimal form.`;
  throw new RowError({ code: 'VALUE_WOULD_CHANGE', message, remedy: 'Make the column FLOAT, or divide in the SQL.' });
}

function literal(kind: 'number' | 'text', text: string): Compiled {
  const value = kind === 'text' ? Buffer.from(text).toString('latin1') : parseFraction(text);
  if (value === undefined) throw invalid(`${text} is not a number.`, 'Give a finite number.');
  return { kind, evaluate: () => value };
}

function column(field: number, { columns, inferred }: Schema<unknown>): Compiled {
  const { name, type } = columns[field];
  // Off Teradata, plain text columns are worked out to be CLOBs.
  if (isLob(type) && !inferred) {
    throw invalid(`The LOB column "${name}" cannot be part of an expression.`, 'Test it in the SQL instead.');
  }
  const text: Evaluate<string> = (batch, row) => {
    const at = row * batch.width + field;
    const length = batch.lengths[at];
    if (length >= 0) return batch.bytes.toString('latin1', batch.starts[at], batch.starts[at] + length);
    const lob = batch.field(row, field);
    return lob && 'bytes' in lob ? lob.bytes().toString('latin1') : null;
  };
  return kindOf(type) === 'text'
    ? { kind: 'text', evaluate: text }
    : { kind: 'number', evaluate: mapped(text, toNumber) };
}

function chain(first: Compiled, rest: readonly [BinaryOperator, Compiled][]): Compiled {
  const [[operator, second]] = rest;
  if (operator in COMPARISONS) return comparison(COMPARISONS[operator as Comparator], first, second);
  if (operator === 'AND' || operator === 'OR') {
    const tests = [first, ...rest.map(([, operand]) => operand)].map((operand) => as('condition', operand));
    const decisive = operator === 'OR';
    const evaluate: Evaluate<boolean> = (batch, row) => {
      let result: boolean | null = !decisive;
      for (const test of tests) {
        const truth = test(batch, row);
        if (truth === decisive) return decisive;
        if (truth === null) result = null;
      }
      return result;
    };
    return { kind: 'condition', evaluate };
  }
  const kindFor = (each: BinaryOperator): 'text' | 'number' => (each === '||' ? 'text' : 'number');
  const start = as(kindFor(operator), first);
  const steps = rest.map(([each, operand]) => [each, as(kindFor(each), operand)] as const);
  const evaluate: Evaluate<Datum> = (batch, row) => {
    let left = start(batch, row);
    for (const [each, operand] of steps) {
      const right = operand(batch, row);
      if (left === null || right === null) return null;
      if (each === '||') left = (typeof left === 'string' ? left : toText(left)) + (right as string);
      else left = arithmetic(each as Arithmetic, typeof left === 'string' ? toNumber(left) : left, right as Fraction);
    }
    return left;
  };
  return { kind: kindFor(rest[rest.length - 1][0]), evaluate };
}

function arithmetic(operator: Arithmetic, left: Fraction, right: Fraction): Fraction {
  const result = calculate(operator, left, right);
  if (result) return result;
  throw new RowError({ code: 'INVALID_VALUE', message: 'A division by zero.', remedy: 'Guard it with a CASE.' });
}

function comparison(holds: (order: number) => boolean, left: Compiled, right: Compiled): Compiled {
  const ordered = <T>(a: Evaluate<T>, b: Evaluate<T>, compare: (a: T, b: T) => number): Compiled => ({
    kind: 'condition',
    evaluate(batch, row) {
      const [x, y] = [a(batch, row), b(batch, row)];
      return x === null || y === null ? null : holds(compare(x, y));
    },
  });
  return left.kind === 'number' || right.kind === 'number'
    ? ordered(as('number', left), as('number', right), compareFractions)
    : ordered(as('text', left), as('text', right), compareTexts);
}

/** As in SQL, the shorter text is padded with blanks. */
function compareTexts(a: string, b: string): number {
  const [x, y] = [a.padEnd(b.length), b.padEnd(a.length)];
  return x < y ? -1 : Number(x > y);
}

function invalid(message: string, remedy: string): UsageError {
  return new UsageError({ code: 'INVALID_EXPRESSION', message, remedy });
}
