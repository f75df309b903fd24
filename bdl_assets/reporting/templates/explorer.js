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
const MARKS = ["", "•", "★", "◆"]; // by rank
// Cells by index. The readout shows the pinned one, else the one pointed at, else the top-ranked.
let pinned = null, pointedAt = null, topRanked = 0;
let descriptions = [], latestDraw = 0;
const shown = () => pinned ?? pointedAt ?? topRanked;
const widthOf = (i) => data.widths[i % columns], depthOf = (i) => data.depths[Math.floor(i / columns)];

// The inverse of `pack` in explorer.py, for the grid that starts at `start`.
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

function offer(select, labels, ...preferred) {
  const names = labels.map(String);
  select.replaceChildren(...names.map((name) => new Option(name, name)));
  select.value = preferred.find((name) => names.includes(name)) ?? names[0];
}

function offerSplits(wanted) {
  const layers = data.scores.filter((layer) => layer.metric === pick.metric.value);
  offer(pick.split, layers.map((layer) => layer.split), wanted);
}

// The selection lives in the query, which leaves the fragment to the page's sections.
function readAddress() {
  const query = new URLSearchParams(location.search), models = data.models.length;
  offer(pick.dataset, data.datasets, query.get("dataset"));
  // `tops` has each panel's top-ranked choice, the highest ranks first.
  const tops = data.tops.filter((top) => Math.floor(top.panel / models) === pick.dataset.selectedIndex);
  offer(pick.model, data.models, query.get("model"), data.models[tops[0]?.panel % models]);
  const top = tops.find((top) => top.panel % models === pick.model.selectedIndex);
  offer(pick.size, data.sizes, query.get("size"), String(data.sizes.at(top?.size ?? -1)));
  offer(pick.metric, [...new Set(data.scores.map((layer) => layer.metric))], query.get("metric"));
  offerSplits(query.get("split"));
  const named = cells.findIndex((_, i) => `${widthOf(i)}x${depthOf(i)}` === query.get("cell"));
  pinned = named < 0 ? null : named;
  draw();
}

function writeAddress(method) {
  const query = new URLSearchParams(Object.entries(pick).map(([name, select]) => [name, select.value]));
  if (pinned !== null) query.set("cell", `${widthOf(pinned)}x${depthOf(pinned)}`);
  try {
    history[method](null, "", `?${query}#explorer`);
  } catch (error) {
    // A page inside a notebook's frame may not change its address, and must work without.
    if (error.name !== "SecurityError") throw error;
  }
}

function choose() {
  offerSplits(pick.split.value);
  writeAddress("pushState");
  draw();
}

function pin(i) {
  pinned = i;
  writeAddress("replaceState"); // so that Back does not retrace every arrow key
  show();
}

function pointAt(i) {
  if (i === pointedAt) return;
  pointedAt = i;
  if (pinned === null) show();
}

function show() {
  cells.forEach((cell, i) => {
    cell.tabIndex = i === shown() ? 0 : -1;
    cell.setAttribute("aria-selected", i === shown());
    cell.classList.toggle("pinned", i === pinned);
  });
  element("readout-cell").textContent = descriptions[shown()];
  element("readout-cell").classList.toggle("pinned", pinned !== null);
}

async function draw() {
  const turn = ++latestDraw;
  grid.setAttribute("aria-busy", true);
  const layer = data.scores.find(({ metric, split }) => metric === pick.metric.value && split === pick.split.value);
  const panel = pick.dataset.selectedIndex * data.models.length + pick.model.selectedIndex;
  const start = (size) => (panel * data.sizes.length + size) * cells.length;
  const [rank, mean, stderr, n, collapsed, diverged] = await Promise.all([
    unpack(data.fits.rank, start(data.sizes.length - 1)),
    ...[layer.mean, layer.stderr, data.fits.n, data.fits.n_collapsed, data.fits.n_diverged].map(
      (text) => unpack(text, start(pick.size.selectedIndex)),
    ),
  ]);
  if (turn !== latestDraw) return;

  // The mark stays on the architecture at every ensemble size, but only one size is to be built.
  const size = data.tops.find((top) => top.panel === panel)?.size;
  const toBuild = size === pick.size.selectedIndex ? "the one to build" : `the one to build, at ensemble size ${data.sizes[size]}`;
  const known = mean.filter(Number.isFinite), low = Math.min(...known), high = Math.max(...known);
  const scale = low > 0 ? Math.log : Number;
  descriptions = cells.map((cell, i) => {
    const has = Number.isFinite(mean[i]);
    const share = has && high > low ? (scale(mean[i]) - scale(low)) / (scale(high) - scale(low)) : 0;
    cell.style.background = has ? colour(share) : "";
    cell.style.color = has ? (share > 0.45 ? "#000" : "#fff") : "";
    cell.dataset.mark = n[i] === 0 ? "×" : (MARKS[rank[i]] ?? "");
    cell.firstChild.textContent = has ? number(mean[i]) : "";
    const error = Number.isFinite(stderr[i]) ? ` ± ${number(stderr[i])}` : "";
    const notes = [
      has ? `${layer.split} ${layer.metric} ${number(mean[i])}${error}` : n[i] >= 0 ? "no value" : "not scored",
      has && n[i] && `${n[i]} replicate${n[i] === 1 ? "" : "s"}`,
      collapsed[i] && `${collapsed[i]} collapsed`,
      diverged[i] && `${diverged[i]} diverged`,
      ["", "tied with the best", "the best", toBuild][rank[i]],
    ];
    const description = `Width ${widthOf(i)}, depth ${depthOf(i)}: ${notes.filter(Boolean).join("; ")}`;
    cell.setAttribute("aria-label", description);
    return description;
  });
  element("scale-low").textContent = known.length ? number(low) : "no values";
  element("scale-high").textContent = known.length ? `${number(high)}${low > 0 ? " (log scale)" : ""}` : "";
  element("metric-definition").textContent = data.definitions[layer.metric] ?? "";
  element("readout-selection").textContent =
    `${pick.dataset.value} · ${pick.model.value} · ensemble size ${pick.size.value} · ${layer.split} ${layer.metric}`;
  topRanked = Math.max(rank.indexOf(Math.max(...rank.filter(Number.isFinite))), 0);
  show();
  grid.setAttribute("aria-busy", false);
}

function press(event) {
  if (event.altKey || event.ctrlKey || event.metaKey) return; // with an arrow, these are Back and Forward
  if (event.key === "Escape") return pin(null);
  const move = { ArrowUp: [1, 0], ArrowDown: [-1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1], Enter: [0, 0] }[event.key];
  if (!move) return;
  event.preventDefault();
  const row = Math.floor(shown() / columns) + move[0], column = (shown() % columns) + move[1];
  if (row < 0 || row >= rows || column < 0 || column >= columns) return;
  pin(row * columns + column);
  cells[pinned].focus();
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
    cell.addEventListener("pointermove", () => pointAt(i));
    cell.addEventListener("click", () => pin(i === pinned ? null : i));
  }
}
const foot = grid.insertRow();
for (const text of ["", ...data.widths]) heading(foot, text, "col");
grid.classList.toggle("dense", columns > 5);
grid.addEventListener("keydown", press);
// Not pointerleave, which also fires when the page shifts under a resting pointer.
addEventListener("pointermove", (event) => grid.contains(event.target) || pointAt(null));
element("scale-bar").style.background = `linear-gradient(to right, ${VIRIDIS.map((c) => `rgb(${c})`)})`;
for (const select of Object.values(pick)) select.addEventListener("change", choose);
addEventListener("popstate", readAddress);
readAddress();
