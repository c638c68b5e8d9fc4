/** Runs `work` with these variables set, and then puts the environment back. */
export async function withVariables<T>(variables: Record<string, string>, work: () => Promise<T>): Promise<T> {
  const before = { ...process.env };
  Object.assign(process.env, variables);
  try {
    return await work();
  } finally {
    for (const name of Object.keys(variables)) delete process.env[name];
    Object.assign(process.env, before);
  }
}

/** Runs `work` with every wait for a silent server or a full pool cut to a fraction of its usual length. */
export function impatiently<T>(work: () => Promise<T>, seconds = 0.1): Promise<T> {
  return withVariables({ LOBPORT_PATIENCE_SECONDS: String(seconds) }, work);
}
