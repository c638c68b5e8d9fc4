// npm run test:generated [-- --seeds N] [--first SEED] [--refusals] [--library PATH]
import { createRequire } from 'node:module';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { startCluster } from '../support/cluster';
import { Harness, type Copy, type Verdict } from './harness';

/** Seeds that are played at once. A copy spends much of its time waiting for its databases. */
const LANES = 3;
/** A run in which fewer of the seeds end with exit 0 proves too little, since refusing everything would pass. */
const LEAST_COMPARED = 0.6;

function print({ seed, title, story, problems, refusal }: Verdict, showsRefusals: boolean): void {
  if (problems.length > 0) {
    console.log(`FAILED seed ${seed}, ${title}. Repeat it with: npm run test:generated -- --seeds 1 --first ${seed}`);
    console.log([...story, ...problems.map((problem) => `  wrong: ${problem}`)].join('\n'));
  } else if (refusal && showsRefusals) {
    console.log(`refused seed ${seed}, ${title}: ${refusal.code}: ${refusal.message}`);
  }
}

function summarize(verdicts: readonly Verdict[]): boolean {
  const failed = verdicts.filter(({ problems }) => problems.length > 0).map(({ seed }) => seed);
  const compared = verdicts.filter(({ refusal }) => !refusal);
  const refusals: Record<string, number> = {};
  for (const { refusal } of verdicts) if (refusal) refusals[refusal.code] = (refusals[refusal.code] ?? 0) + 1;
  console.log(`${failed.length} of ${verdicts.length} seeds failed.`, ...failed);
  const stopped = compared.filter(({ wasStopped }) => wasStopped).length;
  console.log(`${compared.length} ended with exit 0 and were compared, ${stopped} of them after a run that failed.`);
  console.log('The others ended with:', refusals);
  // Among a few seeds, the share that is refused is a matter of chance.
  const provesEnough = verdicts.length < 100 || compared.length >= verdicts.length * LEAST_COMPARED;
  if (!provesEnough) console.log(`Fewer than ${LEAST_COMPARED * 100}% of the seeds were compared.`);
  return failed.length === 0 && provesEnough;
}

async function main(): Promise<void> {
  const { values } = parseArgs({
    options: {
      seeds: { type: 'string', default: '2000' },
      first: { type: 'string', default: '1' },
      refusals: { type: 'boolean', default: false },
      library: { type: 'string', default: path.join(__dirname, '../../dist') },
    },
  });
  const { copy } = createRequire(__filename)(path.resolve(values.library)) as { copy: Copy };
  const cluster = await startCluster(['fsync = off']);
  if (!cluster) throw new Error('The seeds run on a PostgreSQL server of their own, and initdb was not found.');
  const waiting = Array.from({ length: Number(values.seeds) }, (_, at) => Number(values.first) + at).values();
  const verdicts: Verdict[] = [];
  const lane = async (): Promise<void> => {
    const harness = await Harness.start(copy, cluster.url);
    for (const seed of waiting) {
      const verdict = await harness.trial(seed);
      if (values.seeds === '1' && verdict.problems.length === 0) console.log(verdict.story.join('\n'));
      print(verdict, values.refusals);
      verdicts.push(verdict);
    }
    await harness.stop();
  };
  try {
    await Promise.all(Array.from({ length: LANES }, lane));
  } finally {
    cluster.stop();
  }
  process.exitCode = summarize(verdicts) ? 0 : 1;
}

void main();
