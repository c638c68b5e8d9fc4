import { basename } from 'node:path';
import type { Job } from '../../engine/job';
import { isError, requireValid, validateJob } from '../../engine/validate';
import { UsageError, finding, type Finding } from '../../errors';
import { readTextFile } from '../text-file';
import { buildPlan } from './build';
import { compile, severe } from './compile';
import type { Scalar } from './job-variables';
import type { Plan } from './plan';
import { printPlan } from './print';
import type { CompileOptions } from './scope';
import { Source } from './source';
import type { Assignment, Text } from './syntax';

export interface ScriptOptions extends Omit<CompileOptions, 'purpose'> {
  /** A URL in place of every logon of the script. */
  readonly database?: string;
  /** Job variables files. A later one beats an earlier one, and all beat SET. */
  readonly variablesFiles?: readonly string[];
  /** Values, or lists as tbuild's `-u` takes them, such as `"a='x', b=2"`. They beat the files. */
  readonly variables?: Readonly<Record<string, Scalar | readonly Scalar[]>> | readonly string[];
  /** Of the script and the files that go with it. UTF-8, if not given. */
  readonly encoding?: string;
}

/** A TPT script as a job for `runJob`. What is wrong with the script is in the job's `findings`, and stops a run. */
export function loadScript(file: string, options: ScriptOptions = {}): Job {
  return jobFor(file, options, 'run');
}

/** Checks a TPT script, with no need of a database or of values for its variables. */
export function checkScript(file: string, options: ScriptOptions = {}): Finding[] {
  return check(jobFor(file, options, 'validate'));
}

/** A TPT script as the text of a TypeScript job, with what its reader should know. Throws if the script has errors. */
export function convertScript(file: string, options: ScriptOptions = {}): { code: string; findings: Finding[] } {
  const plan = planFor(file, options, 'convert');
  const checked = plan.findings.some(isError) ? plan.findings : checkScript(file, { ...options, deferOverflow: true });
  requireValid(checked);
  return { code: printPlan(plan, basename(file)), findings: [...plan.findings] };
}

/** A step that could not be compiled has its own finding, and does not leave the job with none. */
function check(job: Job): Finding[] {
  const isIncomplete = job.findings?.some(({ code }) => code === 'UNSET_VARIABLE');
  return validateJob(job).filter(({ code }) => code !== 'NO_STEPS' || !isIncomplete);
}

function jobFor(file: string, options: ScriptOptions, purpose: 'run' | 'validate'): Job {
  try {
    const job = buildPlan(planFor(file, options, purpose));
    return { ...job, findings: job.findings?.map((found) => finding(found.severity, found, { file })) };
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    return { name: options.jobName ?? basename(file), steps: [], findings: [severe({ purpose }, error)] };
  }
}

function planFor(file: string, options: ScriptOptions, purpose: CompileOptions['purpose']): Plan {
  const { database, sourceDatabase = database, targetDatabase = database, encoding, variablesFiles = [] } = options;
  const sourceOf = (path: string): Source => new Source(readTextFile(path, encoding), path, encoding);
  const given = [...variablesFiles.flatMap((path) => sourceOf(path).parse('VariableList')), ...assignments(options)];
  return compile(sourceOf(file), given, { ...options, purpose, sourceDatabase, targetDatabase });
}

function assignments({ variables = [] }: ScriptOptions): Assignment[] {
  if (Array.isArray(variables))
    return variables.flatMap((list: string) => new Source(list, '-u').parse('VariableList'));
  const text = (value: Scalar): Text => [{ text: String(value), bare: typeof value === 'number' }];
  return Object.entries(variables as Record<string, Scalar | Scalar[]>).map(([name, value]) => ({
    name,
    value: Array.isArray(value) ? { items: value.map(text) } : text(value),
  }));
}
