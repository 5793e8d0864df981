// One slice of a map over its anatomy, and the colour bar.

import { cleared, colourOf, TEXT, ticks } from "./canvas.js";

const LEVELS = 512;
const [LOST, AMBIGUOUS, BLANKED] = [1, 2, 3];
const TISSUE = 40; // Of 255. Darker voxels with no measurement are air, and are left untinted.
// Place, red, green, blue and opacity. The colours are the report's.
const CHANGE = [
  [0, 191, 255, 255, 1], [0.18, 0, 166, 255, 1], [0.38, 26, 38, 217, 0.9], [0.47, 26, 38, 217, 0],
  [0.53, 191, 13, 13, 0], [0.62, 191, 13, 13, 0.9], [0.82, 255, 140, 0, 1], [1, 255, 255, 128, 1],
];
const DOSE = [[0, 90, 30, 160, 0], [0.25, 90, 30, 160, 0.8], [0.6, 220, 50, 90, 1], [0.85, 255, 150, 0, 1], [1, 255, 255, 160, 1]];
const tables = new Map([CHANGE, DOSE].map((stops) => [stops, tableOf(stops)]));
const slice = new OffscreenCanvas(1, 1);

function tableOf(stops) {
  const table = new Float32Array(4 * LEVELS);
  for (let level = 0; level < LEVELS; level++) {
    const place = level / (LEVELS - 1);
    const next = Math.max(1, stops.findIndex(([at]) => at >= place));
    const [low, high] = [stops[next - 1], stops[next]];
    const share = (place - low[0]) / (high[0] - low[0]);
    for (let c = 0; c < 4; c++) table[4 * level + c] = low[c + 1] + share * (high[c + 1] - low[c + 1]);
  }
  return table;
}

/** `place` takes a value to 0..1. */
export function scaleOf(frame, range) {
  if (frame.layer === "dose") {
    const place = (minutes) => (Math.log10(minutes) + 1) / 4;
    return { table: tables.get(DOSE), place, marks: [0.1, 1, 10, 60, 240, 1000], unit: "CEM43, min" };
  }
  const low = frame.bodyTemperature - range;
  const place = (celsius) => (celsius - low) / (2 * range);
  return { table: tables.get(CHANGE), place, marks: ticks(low, low + 2 * range, 8), unit: "°C" };
}

/** Where the image lies in the canvas, in CSS pixels. */
function boxOf(canvas, { shape, spacing }) {
  const size = [0, 1].map((axis) => shape[axis] * spacing[axis]);
  const zoom = Math.min(canvas.clientWidth / size[0], canvas.clientHeight / size[1]);
  const [width, height] = size.map((length) => length * zoom);
  return { left: (canvas.clientWidth - width) / 2, top: (canvas.clientHeight - height) / 2, width, height };
}

/** Whether x and y run backwards on the screen, to show the patient as a radiologist expects. */
const flipsOf = ({ edges }) => ["RA".includes(edges[1]), "AS".includes(edges[3])];

export function voxelAt(canvas, frame, { offsetX, offsetY }) {
  const { left, top, width, height } = boxOf(canvas, frame);
  const shares = [(offsetX - left) / width, (offsetY - top) / height];
  if (shares.some((share) => share < 0 || share >= 1)) return null;
  const indices = shares.map((share, axis) => Math.floor(share * frame.shape[axis]));
  return [...indices.map((index, axis) => (flipsOf(frame)[axis] ? frame.shape[axis] - 1 - index : index)), frame.slice];
}

export function drawMap(canvas, frame, scale, points) {
  const { context } = cleared(canvas);
  if (!frame) return;
  const { left, top, width, height } = boxOf(canvas, frame);
  [slice.width, slice.height] = frame.shape;
  slice.getContext("2d").putImageData(composed(frame, scale), 0, 0);
  context.imageSmoothingEnabled = false;
  const flips = flipsOf(frame);
  const [across, down] = flips.map((isFlipped) => (isFlipped ? -1 : 1));
  const onScreen = new DOMMatrix()
    .translate(left + width / 2, top + height / 2)
    .scale((across * width) / frame.shape[0], (down * height) / frame.shape[1])
    .translate(-frame.shape[0] / 2, -frame.shape[1] / 2);
  context.save();
  context.setTransform(context.getTransform().multiply(onScreen));
  context.drawImage(slice, 0, 0);
  context.restore();

  context.textAlign = "center";
  const edges = [[12, height / 2], [width - 12, height / 2], [width / 2, 12], [width / 2, height - 12]];
  frame.edges.forEach((letter, i) => {
    const [x, y] = edges[i ^ flips[i >> 1]];
    context.fillText(letter, left + x, top + y);
  });
  const mark = ([x, y, z], colour, radius, name) => {
    if (z !== frame.slice) return;
    const centre = onScreen.transformPoint({ x: x + 0.5, y: y + 0.5 });
    const at = [centre.x, centre.y];
    context.beginPath();
    context.arc(...at, radius, 0, 2 * Math.PI);
    for (const [strokeStyle, lineWidth] of [["#000", 4], [colour, 2]]) {
      Object.assign(context, { strokeStyle, lineWidth }).stroke();
    }
    Object.assign(context, { strokeStyle: "#000", lineWidth: 4, fillStyle: colour, font: "bold 16px system-ui" });
    context.strokeText(name, at[0] + radius + 9, at[1] - radius);
    context.fillText(name, at[0] + radius + 9, at[1] - radius);
  };
  if (frame.peak.change) mark(frame.peak.voxel, TEXT, 11, "");
  for (const point of points) mark(point.voxel, colourOf(point), 7, point.name);
}

function composed({ shape, values, anatomy, flags, layer }, { table, place }) {
  const image = new ImageData(shape[0], shape[1]);
  const { data } = image;
  const isTemperature = layer !== "dose";
  for (let i = 0; i < values.length; i++) {
    const grey = 0.75 * anatomy[i];
    let [red, green, blue] = [grey, grey, grey];
    if (isTemperature && flags[i] === LOST) {
      [red, green, blue] = [0, 220, 0];
    } else if (isTemperature && flags[i] === AMBIGUOUS) {
      [red, green, blue] = [255, 0, 255];
    } else if (!Number.isNaN(values[i])) {
      const at = 4 * Math.round(Math.min(Math.max(place(values[i]), 0), 1) * (LEVELS - 1));
      red += table[at + 3] * (table[at] - grey);
      green += table[at + 3] * (table[at + 1] - grey);
      blue += table[at + 3] * (table[at + 2] - grey);
    } else if (anatomy[i] > TISSUE || flags[i] === BLANKED) {
      [red, green, blue] = [0.4 * grey + 30, 0.5 * grey + 70, 0.3 * grey + 30];
    }
    data[4 * i] = red;
    data[4 * i + 1] = green;
    data[4 * i + 2] = blue;
    data[4 * i + 3] = 255;
  }
  return image;
}

export function drawColourBar(canvas, scale) {
  const { context, height } = cleared(canvas);
  if (!scale) return;
  const [top, length] = [40, height - 56];
  context.fillText(scale.unit, 4, 16, 80);
  for (const value of scale.marks) {
    const y = top + length * (1 - scale.place(value));
    context.fillRect(26, y, 5, 1);
    context.fillText(value, 35, y);
  }
  const gradient = context.createLinearGradient(0, top + length, 0, top);
  for (let level = 0; level < LEVELS; level += 7) {
    const [red, green, blue, opacity] = scale.table.subarray(4 * level, 4 * level + 4);
    gradient.addColorStop(level / (LEVELS - 1), `rgb(${red} ${green} ${blue} / ${opacity})`);
  }
  for (const fillStyle of ["#666", gradient]) Object.assign(context, { fillStyle }).fillRect(6, top, 20, length);
}
