// The connection to the monitor. publishers/state.py writes what this reads.

const PATIENCE_MS = 1500;
const RETRY_MS = 500;

export const now = () => performance.now() / 1000;

/** Calls `show` with each state for ever. Gives a function that asks again at once. */
export function follow(wanted, show, lose) {
  let version = -1;
  let change = new AbortController();
  (async () => {
    for (;;) {
      const asked = now();
      const { signal } = change;
      try {
        const query = new URLSearchParams({ after: version, ...wanted() });
        const response = await fetch(`state?${query}`, {
          signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]),
        });
        if (!response.ok) throw new Error(await response.text());
        const state = decoded(await response.arrayBuffer());
        // Its ages were true no later than this, however long the answer took to come.
        state.at = asked + state.held;
        if (!signal.aborted) version = state.version;
        show(state);
      } catch (error) {
        if (signal.aborted) continue;
        version = -1;
        lose(error);
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
  })();
  return () => {
    version = -1;
    change.abort();
    change = new AbortController();
  };
}

/** Gives the reason if the monitor did not do it. */
export async function command(name, body = {}) {
  try {
    const headers = { "Content-Type": "application/json" };
    const response = await fetch(name, { method: "POST", headers, body: JSON.stringify(body) });
    return response.ok ? "" : await response.text();
  } catch {
    return "The monitor did not answer, so that may not have been done.";
  }
}

function decoded(buffer) {
  const length = new DataView(buffer).getUint32(0, true);
  const state = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 4, length)));
  if (state.frame) {
    const size = state.frame.shape[0] * state.frame.shape[1];
    state.frame.values = new Float32Array(buffer, 4 + length, size);
    state.frame.anatomy = new Uint8Array(buffer, 4 + length + 4 * size, size);
    state.frame.flags = new Uint8Array(buffer, 4 + length + 5 * size, size);
  }
  return state;
}
