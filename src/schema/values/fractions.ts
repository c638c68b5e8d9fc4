// Exact arithmetic for expressions: nothing is rounded, whatever the digits.
import { plainDecimal } from './numbers';

export type Arithmetic = '+' | '-' | '*' | '/';

/** The denominator is positive. */
export type Fraction = readonly [numerator: bigint, denominator: bigint];

/** Undefined if the text is no finite number. */
export function parseFraction(text: string): Fraction | undefined {
  const plain = /^-?\d+(\.\d+)?$/.test(text) ? text : plainDecimal(text);
  if (plain === undefined) return undefined;
  const point = plain.indexOf('.');
  return point < 0 ? [BigInt(plain), 1n] : [BigInt(plain.replace('.', '')), 10n ** BigInt(plain.length - point - 1)];
}

/** Undefined for a division by zero. Sums and products keep the digits after the point that SQL gives them. */
export function calculate(operator: Arithmetic, [a, b]: Fraction, [c, d]: Fraction): Fraction | undefined {
  if (operator === '*') return [a * c, b * d];
  if (operator === '/') return c === 0n ? undefined : reduced(c < 0n ? [-a * d, -b * c] : [a * d, b * c]);
  const common = (b / gcd(b, d)) * d;
  return [a * (common / b) + (operator === '+' ? c : -c) * (common / d), common];
}

export function compareFractions([a, b]: Fraction, [c, d]: Fraction): number {
  const difference = a * d - c * b;
  return difference < 0n ? -1 : Number(difference > 0n);
}

/** Undefined if its digits never end. */
export function printFraction([numerator, denominator]: Fraction): string | undefined {
  let rest = denominator;
  let scale = 0;
  for (; rest > 1n; scale++) {
    const factor = gcd(rest, 10n);
    if (factor === 1n) break;
    rest /= factor;
  }
  if (numerator % rest !== 0n) return undefined;
  const scaled = (numerator * 10n ** BigInt(scale)) / denominator;
  const digits = String(scaled < 0n ? -scaled : scaled).padStart(scale + 1, '0');
  return `${scaled < 0n ? '-' : ''}${scale === 0 ? digits : `${digits.slice(0, -scale)}.${digits.slice(-scale)}`}`;
}

function reduced([numerator, denominator]: Fraction): Fraction {
  const divisor = gcd(numerator < 0n ? -numerator : numerator, denominator);
  return [numerator / divisor, denominator / divisor];
}

function gcd(a: bigint, b: bigint): bigint {
  while (b !== 0n) [a, b] = [b, a % b];
  return a;
}
