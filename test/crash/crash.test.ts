// A short version of `npm run test:crash`.
import { Harness } from './harness';
import { scenarioTrial } from './scenario-trial';

const server = process.env.LOBPORT_TEST_POSTGRES;

it('loses nothing and leaves nothing, on every pair of source and target', async () => {
  const harness = await Harness.start({ server, mostFaults: 1 });
  const verdicts = [];
  for (let seed = 1; seed <= harness.pairs; seed++) verdicts.push(await harness.trial(seed));
  await harness.stop();
  expect(verdicts.filter(({ problems }) => problems.length > 0)).toEqual([]);
  expect(verdicts.filter(({ faults }) => faults.length > 0).length).toBeGreaterThan(harness.pairs / 2);
});

it('ends with a right copy of a database that changed after a kill', async () => {
  const verdict = await scenarioTrial(1, { mostFaults: 1 }, { blow: 'kill', kind: 'commit', nth: 6, after: true });
  expect(verdict).toMatchObject({ pair: expect.stringContaining('whole database'), faults: [{}], problems: [] });
});

it('finds doubled rows when the position is not committed with them', async () => {
  const harness = await Harness.start({ mostFaults: 1, breakLog: true });
  const { pair, problems } = await harness.trial(1, { blow: 'kill', kind: 'commit', nth: 3, after: true });
  await harness.stop();
  expect(pair).toBe('file to sqlite');
  expect(problems).toEqual([expect.stringMatching(/^loaded rows: 0 lost, \d+ doubled/)]);
});
