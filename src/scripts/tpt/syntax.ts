// What tpt.peggy makes of a script. Each `at` is an offset in the script's text.
import type { Arithmetic } from '../../schema/values/fractions';
import type { Column, ColumnType } from '../../schema/types';

export interface VariableReference {
  readonly variable: string;
  readonly at: number;
}

/** Pieces to be joined. A `bare` one was written without quotes. */
export type Text = readonly ({ readonly text: string; readonly bare?: boolean } | VariableReference)[];
export type ValueSyntax = Text | { readonly items: readonly (Text | null)[] };

export interface Assignment {
  readonly name: string;
  readonly value: ValueSyntax | undefined;
}

export type Splice = ({ readonly path: Text } | VariableReference) & { readonly length: number };

export interface Script {
  readonly name: Text;
  readonly characterSet: Text | null;
  readonly statements: readonly Statement[];
}

export type Statement = SetStatement | SchemaDefinition | OperatorDefinition | Apply | StepStatement;

export interface StepStatement {
  readonly kind: 'step';
  readonly name: Text;
  readonly statements: readonly Exclude<Statement, StepStatement>[];
}

export interface SetStatement {
  readonly kind: 'set';
  readonly name: string;
  readonly value: ValueSyntax;
  readonly at: number;
}

export interface ScriptColumn extends Column {
  /** The patterns of a VARDATE. */
  readonly formats?: { readonly from: Text; readonly to: Text };
  readonly metadata?: string;
}

/** Where a schema is generated from: one of the three. */
export interface Generated {
  readonly table?: Text;
  readonly query?: Text;
  readonly operator?: Text;
  readonly delimited: boolean;
}

export interface SchemaDefinition {
  readonly kind: 'schema';
  readonly name: Text;
  readonly adjustsUnicode?: boolean;
  readonly columns?: readonly ScriptColumn[];
  readonly generated?: Generated;
  readonly at: number;
}

export interface Attribute extends Assignment {
  readonly at: number;
}

export interface OperatorDefinition {
  readonly kind: 'operator';
  readonly name: Text;
  /** In upper case, such as `DATACONNECTOR PRODUCER`. */
  readonly type: string;
  readonly schema?: Text;
  /** Columns written out after SCHEMA, under the name in `schema`. */
  readonly ownSchema?: SchemaDefinition;
  readonly attributes: readonly Attribute[];
  readonly at: number;
}

export interface OperatorReference {
  readonly name: Text;
  /** A schema's name, or a table to generate one from. */
  readonly argument?: Text;
  /** It is a bare name, and so no table. */
  readonly namesSchema?: boolean;
  readonly delimited?: boolean;
  readonly instances?: Text;
  readonly attributes: readonly Attribute[];
  readonly at: number;
}

/** An expression or a select list, as the script spells it. */
export interface Written {
  readonly text: string;
  /** The names of those that it refers to. */
  readonly variables: readonly string[];
  readonly at: number;
}

export interface DmlGroup {
  /** One without `sql` is `$INSERT`. */
  readonly statements: readonly { readonly sql?: Text; readonly insertInto?: Text }[];
  readonly upsert?: boolean;
  readonly ignoresDuplicate?: boolean;
  readonly ignoresMissing?: boolean;
  /** Its number in a CASE, from 0. The ELSE branch has no condition. */
  readonly branch?: number;
  readonly condition?: Written;
}

export interface Target {
  readonly groups: readonly DmlGroup[];
  readonly operator: OperatorReference;
}

export interface Query {
  readonly picks: Written & { readonly picks: readonly Pick[] };
  readonly operator: OperatorReference;
  readonly filters: readonly OperatorReference[];
  readonly where?: Written;
}

export interface Apply {
  readonly kind: 'apply';
  readonly targets: readonly Target[];
  readonly queries: readonly Query[];
  readonly at: number;
}

export type Pick = '*' | { readonly value: Expression; readonly name?: string };

export type Comparator = '=' | '<>' | '<' | '<=' | '>' | '>=';
export type BinaryOperator = Comparator | Arithmetic | '||' | 'AND' | 'OR';

export type Expression =
  | { readonly kind: 'null' }
  | { readonly kind: 'number' | 'text'; readonly text: string }
  | { readonly kind: 'column' | 'variable'; readonly name: string }
  | { readonly kind: 'not' | 'is-null'; readonly operand: Expression }
  | { readonly kind: 'cast'; readonly operand: Expression; readonly type: ColumnType }
  /** Operators of one precedence, applied from left to right. */
  | { readonly kind: 'chain'; readonly first: Expression; readonly rest: readonly [BinaryOperator, Expression][] }
  | { readonly kind: 'case'; readonly cases: readonly [Expression, Expression][]; readonly otherwise: Expression };
