// Whether the picture is live, and what the operator should bear in mind.

const LINK_PATIENCE = 1.5;
const RECENT = 10;
const METHODS = {
  baseline: "taking the baseline: do not heat yet",
  screened: "the baseline no longer fits well",
  referenceless: "mapped without a baseline",
};

export const seconds = (age) =>
  age < 100 ? `${age.toFixed(1)} s` : age < 6000 ? `${Math.round(age / 60)} min` : `${Math.round(age / 3600)} h`;

/** Anything short of proof that the picture is fresh makes it not live. */
export function statusOf(state, isLinked, time) {
  const frame = state?.frame;
  const age = frame ? frame.age + time - state.at : null;
  const told = (kind, title, detail) => ({ kind, title, detail, age });
  if (!isLinked || !state || time - state.at > LINK_PATIENCE) {
    return told("lost", "LINK LOST", "The monitor does not answer. It may have stopped: see its terminal.");
  }
  if (state.trouble) return told("unusable", "FRAME UNUSABLE", state.trouble);
  if (!frame) {
    const why = state.isBehind ? "Mapping the stored images." : state.waiting;
    return told("waiting", "WAITING", why || "No images yet.");
  }
  if (age > frame.staleAfter) {
    return state.isBehind
      ? told("stale", "CATCHING UP", "Stored images are being mapped. This picture is old.")
      : told("stale", "FRAMES STOPPED", state.waiting || "No new frame has come. This picture is old.");
  }
  if (frame.problem) return told("unusable", "SLICE UNUSABLE", frame.problem);
  const parts = [frame.description, `scan ${frame.scan + 1}`, `frame ${frame.index}`, METHODS[frame.status]];
  return told("live", "LIVE", parts.filter(Boolean).join(" · "));
}

export function cautionsOf(state) {
  const { frame, lastUnusable, unusable, omitted } = state;
  const cautions = [];
  if (unusable) {
    const why = lastUnusable?.age < RECENT ? ` The last was just now. ${lastUnusable.why}` : "";
    cautions.push(`Unusable frames: ${unusable}.${why}`);
  }
  if (omitted) {
    cautions.push(`The dose here leaves out images that came late, twice, or of another slice or scan: ${omitted} so far. They are stored for the final files.`);
  }
  if (frame?.unusableSlices.length && frame.shape[2] > 1) {
    cautions.push(`Unusable slices: ${frame.unusableSlices.join(", ")}.`);
  }
  if (frame?.blanked) {
    const { voxels, extreme } = frame.blanked;
    cautions.push(`${voxels} blanked voxels would read a change of up to ${extreme.toFixed(1)} °C. It does not look like heat, but may be.`);
  }
  return cautions;
}
