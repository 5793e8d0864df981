// What the drawings share.

export const TEXT = "#eef1f4";
export const POINT_COLOURS = ["#4cc9f0", "#80ed99", "#f72585", "#c8b6ff", "#ffd166", "#2ec4b6", "#ffadad", "#a3b18a"];
export const colourOf = (point) => POINT_COLOURS[(point.name.charCodeAt(0) - 65) % POINT_COLOURS.length];

/** A cleared context that draws in CSS pixels, and the canvas' size in them. */
export function cleared(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const size = [width, height].map((length) => Math.round(length * devicePixelRatio));
  if (canvas.width !== size[0] || canvas.height !== size[1]) [canvas.width, canvas.height] = size;
  const context = canvas.getContext("2d");
  context.reset();
  context.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(context, { font: "14px system-ui, sans-serif", fillStyle: TEXT, textBaseline: "middle" });
  return { context, width, height };
}

/** Round values within the range, `most` at most. */
export function ticks(low, high, most) {
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = power * [1, 2, 5, 10].find((factor) => (high - low) / (power * factor) <= most);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => +((first + i) * step).toPrecision(12));
}
