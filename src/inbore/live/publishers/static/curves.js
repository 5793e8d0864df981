// Temperature against time, for the hot spot and each point.

import { cleared, colourOf, TEXT, ticks } from "./canvas.js";

const MARGIN = { left: 36, right: 16, top: 26, bottom: 22 };
const GAP = 1.75; // Usual intervals, beyond which a line is broken.

export function drawCurves(canvas, frame, { times = [], hotSpot, points }) {
  const { context, width, height } = cleared(canvas);
  if (!frame || !times.length) return;
  const lines = [{ curve: hotSpot, colour: TEXT }, ...points.map((p) => ({ ...p, colour: colourOf(p) }))];
  const all = lines.flatMap(({ curve, limit }) => [...curve, limit]).filter(Number.isFinite);
  const low = Math.min(frame.bodyTemperature, ...all) - 1;
  const high = Math.max(frame.bodyTemperature + 8, ...all) + 1;
  const [start, end] = [times[0], Math.max(times.at(-1), times[0] + 10)];
  const x = (time) => MARGIN.left + ((time - start) / (end - start)) * (width - MARGIN.left - MARGIN.right);
  const y = (value) => MARGIN.top + ((high - value) / (high - low)) * (height - MARGIN.top - MARGIN.bottom);

  context.fillText(`°C against ${frame.isTimed ? "seconds" : "frames"}. White is the hot spot.`, MARGIN.left, 9);
  context.textAlign = "right";
  for (const value of ticks(low, high, 6)) {
    Object.assign(context, { fillStyle: "#2b323a" }).fillRect(x(start), y(value), x(end) - x(start), 1);
    Object.assign(context, { fillStyle: "#a9b2bc" }).fillText(value, MARGIN.left - 6, y(value));
  }
  context.textAlign = "center";
  for (const time of ticks(start, end, 7)) context.fillText(time, x(time), height - 8);

  const steps = times.slice(1).map((time, i) => time - times[i]).sort((a, b) => a - b);
  const longest = GAP * steps[steps.length >> 1];
  for (const { curve, colour, limit } of lines) {
    Object.assign(context, { strokeStyle: colour, lineWidth: 2, lineCap: "round", lineJoin: "round" });
    context.setLineDash([]);
    context.beginPath();
    const own = times.slice(times.length - curve.length);
    curve.forEach((value, i) => {
      if (value === null) return;
      if (!i || curve[i - 1] === null || own[i] - own[i - 1] > longest) context.moveTo(x(own[i]) - 0.1, y(value));
      context.lineTo(x(own[i]), y(value));
    });
    context.stroke();
    if (limit === undefined) continue;
    context.lineWidth = 1;
    context.setLineDash([5, 5]);
    context.stroke(new Path2D(`M${x(start)} ${y(limit)}H${x(end)}`));
  }
}
