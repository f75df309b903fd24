"use strict";
// Labels are users' text: they reach the page only as textContent, never as markup.
const element = (id) => document.getElementById(id);
const data = JSON.parse(element("explorer-data").textContent);
const grid = element("landscape");
const pick = Object.fromEntries(
  ["dataset", "model", "metric", "split", "size"].map((name) => [name, element(`pick-${name}`)]),
);
const VIRIDIS = [
  [68, 1, 84], [71, 45, 123], [59, 82, 139], [44, 114, 142], [33, 145, 140],
  [40, 174, 128], [94, 201, 98], [173, 220, 48], [253, 231, 37],
];
const columns = data.widths.length, rows = data.depths.length;
const cells = []; // [depth * columns + width]
const inflated = new Map();
let descriptions = [], current = null, latestDraw = 0;

// The inverse of `pack` in sections/explorer.py, for the grid that starts at `start`.
async function unpack(text, start) {
  if (!text) return cells.map(() => NaN);
  if (!inflated.has(text)) {
    const packed = new Response(Uint8Array.from(atob(text), (c) => c.charCodeAt(0)));
    const stream = packed.body.pipeThrough(new DecompressionStream("deflate"));
    inflated.set(text, new Response(stream).arrayBuffer());
  }
  const bytes = new Uint8Array(await inflated.get(text));
  return cells.map((_, i) => {
    const high = bytes[start + i], code = (high & 127) * 256 + bytes[bytes.length / 2 + start + i] - 2;
    if (code < 0) return code === -1 ? 0 : NaN;
    return Number(`${high > 127 ? "-" : ""}${100 + (code % 900)}e${Math.floor(code / 900) - 20}`);
  });
}

const number = (v) => (v && (Math.abs(v) < 1e-3 || Math.abs(v) >= 1e3) ? v.toExponential(2) : v.toPrecision(3));

function colour(share) {
  const at = share * (VIRIDIS.length - 1), i = Math.min(Math.floor(at), VIRIDIS.length - 2);
  return `rgb(${VIRIDIS[i].map((from, k) => Math.round(from + (VIRIDIS[i + 1][k] - from) * (at - i)))})`;
}

function offer(select, labels, wanted) {
  select.replaceChildren(...labels.map((label) => new Option(label, label)));
  select.selectedIndex = Math.max(labels.indexOf(wanted), 0);
}

function show(i) {
  cells.forEach((cell, k) => {
    cell.tabIndex = k === i ? 0 : -1;
    cell.setAttribute("aria-selected", k === i);
  });
  current = i;
  element("readout").textContent = descriptions[i];
}

async function draw() {
  const turn = ++latestDraw;
  grid.setAttribute("aria-busy", true);
  const offered = data.scores.filter((layer) => layer.metric === pick.metric.value);
  offer(pick.split, offered.map((layer) => layer.split), pick.split.value);
  const layer = offered[pick.split.selectedIndex];
  const panel = pick.dataset.selectedIndex * data.models.length + pick.model.selectedIndex;
  const start = (size) => (panel * data.sizes.length + size) * cells.length;
  const [rank, mean, stderr, n, collapsed, diverged] = await Promise.all([
    unpack(data.fits.rank, start(data.sizes.length - 1)),
    ...[layer.mean, layer.stderr, data.fits.n, data.fits.n_collapsed, data.fits.n_diverged].map(
      (text) => unpack(text, start(pick.size.selectedIndex)),
    ),
  ]);
  if (turn !== latestDraw) return;

  const known = mean.filter(Number.isFinite), low = Math.min(...known), high = Math.max(...known);
  const scale = low > 0 ? Math.log : Number;
  descriptions = cells.map((cell, i) => {
    const has = Number.isFinite(mean[i]);
    const share = has && high > low ? (scale(mean[i]) - scale(low)) / (scale(high) - scale(low)) : 0;
    cell.style.background = has ? colour(share) : "";
    cell.style.color = has ? (share > 0.45 ? "#000" : "#fff") : "";
    cell.dataset.mark = n[i] === 0 ? "×" : (["", "•", "★"][rank[i]] ?? "");
    cell.firstChild.textContent = has ? number(mean[i]) : "";
    const error = Number.isFinite(stderr[i]) ? ` ± ${number(stderr[i])}` : "";
    const notes = [
      has ? `${layer.split} ${layer.metric} ${number(mean[i])}${error}` : n[i] >= 0 ? "no value" : "not scored",
      has && n[i] && `${n[i]} replicate${n[i] === 1 ? "" : "s"}`,
      collapsed[i] && `${collapsed[i]} collapsed`,
      diverged[i] && `${diverged[i]} diverged`,
      ["", "tied with the best", "the best"][rank[i]],
    ];
    const place = `Width ${data.widths[i % columns]}, depth ${data.depths[Math.floor(i / columns)]}`;
    const description = `${place}: ${notes.filter(Boolean).join("; ")}`;
    cell.setAttribute("aria-label", description);
    return description;
  });
  element("scale-low").textContent = known.length ? number(low) : "no values";
  element("scale-high").textContent = known.length ? `${number(high)}${low > 0 ? " (log scale)" : ""}` : "";
  show(current ?? Math.max(rank.indexOf(2), 0));
  grid.setAttribute("aria-busy", false);
}

function step(event) {
  const move = { ArrowUp: [1, 0], ArrowDown: [-1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
  if (!move) return;
  event.preventDefault();
  const row = Math.floor(current / columns) + move[0], column = (current % columns) + move[1];
  if (row < 0 || row >= rows || column < 0 || column >= columns) return;
  show(row * columns + column);
  cells[current].focus();
}

function heading(row, text, scope) {
  row.append(Object.assign(document.createElement("th"), { textContent: text, scope }));
}

for (const depth of data.depths) {
  const row = grid.insertRow(0);
  heading(row, depth, "row");
  for (const _ of data.widths) {
    const cell = row.insertCell(), i = cells.push(cell) - 1;
    cell.append(document.createElement("span"));
    for (const type of ["pointermove", "click", "focus"]) {
      cell.addEventListener(type, () => i !== current && show(i));
    }
  }
}
const foot = grid.insertRow();
for (const text of ["", ...data.widths]) heading(foot, text, "col");
grid.classList.toggle("dense", columns > 5);
grid.addEventListener("keydown", step);
element("scale-bar").style.background = `linear-gradient(to right, ${VIRIDIS.map((c) => `rgb(${c})`)})`;
offer(pick.dataset, data.datasets);
offer(pick.model, data.models);
offer(pick.metric, [...new Set(data.scores.map((layer) => layer.metric))]);
offer(pick.size, data.sizes, data.sizes.at(-1));
for (const select of Object.values(pick)) select.addEventListener("change", draw);
draw();
