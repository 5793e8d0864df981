// Ties the page's parts to the monitor's state. Text from the monitor is only ever set as text.

import { colourOf } from "./canvas.js";
import { drawCurves } from "./curves.js";
import { command, follow, now } from "./link.js";
import { drawColourBar, drawMap, scaleOf, voxelAt } from "./map.js";
import { cautionsOf, seconds, statusOf } from "./status.js";

const TICK_MS = 100;
const FROZEN_MS = 1500;
const BEEP_MS = 1000;
const $ = (id) => document.getElementById(id);

let state = null;
let isLinked = false;
let pointer = null;
let audio = null;

// The browser runs this even if the script hangs, and each tick puts it back to its start.
const deadMan = $("frozen").animate({ opacity: [0, 0, 1], offset: [0, 0.99, 1] }, { duration: FROZEN_MS, fill: "both" });

const askAgain = follow(
  () => ({
    layer: $("layers").querySelector(":checked").value,
    slice: $("slices").hidden ? "" : $("slice").value,
    follow: $("follow").checked,
  }),
  (next) => {
    [state, isLinked] = [next, true];
    draw();
    tick();
  },
  () => {
    isLinked = false;
    tick();
  },
);

function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function writeList(list, texts) {
  while (list.children.length > texts.length) list.lastChild.remove();
  texts.forEach((text, i) => write(list.children[i] ?? list.appendChild(document.createElement("li")), text));
}

function tick() {
  const { kind, title, detail, age } = statusOf(state, isLinked, now());
  document.body.dataset.state = kind;
  document.title = `${$("alarm-bar").classList.contains("new") ? "ALARM · " : ""}${title} · inbore`;
  write($("state"), title);
  write($("detail"), detail);
  write($("age"), age === null ? "" : `Age ${seconds(age)}`);
  write($("veil-text"), age === null || kind === "unusable" ? title : `NOT LIVE: ${seconds(age)} old`);
  deadMan.currentTime = 0;
}

function draw() {
  if (!state) return;
  const { frame, watch } = state;
  const points = watch.points ?? [];
  const scale = frame && scaleOf(frame, Number($("range").value));
  drawMap($("map"), frame, scale, points);
  drawColourBar($("colour-bar"), scale);
  drawCurves($("curves"), frame, watch);
  showReadings(frame);
  showControls(frame);
  showPoints(points);
  showAlarms(watch.alarms ?? [], state.storageFault);
  showCursor();
  writeList($("cautions"), cautionsOf(state));
  writeList($("notices"), state.notices.slice(-5).reverse().map(({ text, age }) => `${seconds(age)} ago: ${text}`));
  document.body.dataset.frame = frame?.index ?? "";
}

function showReadings(frame) {
  const { change = null, uncertainty, voxel } = frame?.peak ?? {};
  const lesion = frame?.lesion;
  write($("peak-name"), change < 0 ? "Greatest change" : "Hot spot");
  write($("peak"), change === null ? "–" : `${(frame.bodyTemperature + change).toFixed(1)} °C`);
  write($("peak-detail"), change === null ? "" : `${change < 0 ? "" : "+"}${change.toFixed(1)} ± ${uncertainty?.toFixed(1)} °C at ${voxel.join(", ")}`);
  const size = lesion?.volume === null ? `${lesion.voxels} voxels` : `${Math.round(lesion?.volume)} mm³`;
  write($("lesion"), lesion ? `${lesion.isLowerBound ? "≥ " : ""}${size}` : "–");
  const why = frame && !frame.isTimed ? "No frame times, so no dose" : "";
  write($("lesion-detail"), lesion?.isLowerBound ? "Some heat went unmeasured" : lesion ? "By CEM43" : why);
}

function showControls(frame) {
  $("baseline").disabled = !frame;
  $("range-control").hidden = frame?.layer === "dose";
  $("slices").hidden = !(frame?.shape[2] > 1);
  if (!frame) return;
  $("slice").max = frame.shape[2] - 1;
  if ($("follow").checked) $("slice").value = frame.slice;
  write($("slice-number"), String(frame.slice));
}

function showPoints(points) {
  const rows = $("points");
  for (const row of [...rows.children]) {
    if (!points.some(({ name }) => name === row.dataset.name)) row.remove();
  }
  for (const point of points) {
    const row = [...rows.children].find((each) => each.dataset.name === point.name) ?? rows.appendChild(rowOf(point));
    write(row.cells[1], point.voxel.join(", "));
    write(row.cells[2], point.curve.at(-1)?.toFixed(1) ?? "none");
    const limit = row.querySelector("input");
    if (limit !== document.activeElement) limit.value = point.limit;
  }
}

function rowOf(point) {
  const { name } = point;
  const row = $("point-row").content.firstElementChild.cloneNode(true);
  row.dataset.name = row.cells[0].textContent = name;
  row.cells[0].style.color = colourOf(point);
  row.querySelector("input").onchange = ({ target }) => ask("set-limit", { name, limit: target.valueAsNumber });
  row.querySelector("button").onclick = () => ask("remove-point", { name });
  return row;
}

function showAlarms(alarms, storageFault) {
  const texts = alarms.map(({ text, active }) => (active ? text : `Earlier: ${text}`));
  const isNew = alarms.some(({ acknowledged }) => !acknowledged);
  writeList($("alarms"), storageFault ? [storageFault, ...texts] : texts);
  $("alarm-bar").classList.toggle("new", isNew || Boolean(storageFault));
  $("acknowledge").disabled = !isNew;
}

function showCursor() {
  const frame = state?.frame;
  const voxel = frame && pointer && voxelAt($("map"), frame, pointer);
  const value = voxel && frame.values[voxel[1] * frame.shape[0] + voxel[0]];
  const reading = () => (frame.layer === "dose" ? `${Number(value.toPrecision(3))} min` : `${value.toFixed(1)} °C`);
  write($("cursor"), voxel ? `${voxel.join(", ")}: ${Number.isNaN(value) ? "no measurement" : reading()}` : "");
}

async function ask(name, body) {
  write($("refusal"), await command(name, body));
}

function beep() {
  const isUrgent = $("alarm-bar").classList.contains("new") || document.body.dataset.state === "lost";
  if (!(isUrgent && $("sound").checked)) return;
  const tone = new OscillatorNode((audio ??= new AudioContext()), { frequency: 880 });
  tone.connect(new GainNode(audio, { gain: 0.2 })).connect(audio.destination);
  tone.start();
  tone.stop(audio.currentTime + 0.2);
}

$("map").onclick = (event) => {
  const voxel = state?.frame && voxelAt($("map"), state.frame, event);
  if (voxel) ask("add-point", { voxel, limit: $("new-limit").valueAsNumber });
};
$("map").onpointermove = $("map").onpointerleave = ({ type, offsetX, offsetY }) => {
  pointer = type === "pointermove" ? { offsetX, offsetY } : null;
  showCursor();
};
$("slice").oninput = () => {
  $("follow").checked = false;
  askAgain();
};
$("layers").onchange = $("follow").onchange = askAgain;
$("range").onchange = draw;
$("acknowledge").onclick = () => ask("acknowledge");
$("baseline").onclick = () => $("confirm").showModal();
$("confirm-baseline").onclick = () => ask("baseline");
new ResizeObserver(draw).observe($("stage"));
document.addEventListener("visibilitychange", tick);
setInterval(tick, TICK_MS);
setInterval(beep, BEEP_MS);
