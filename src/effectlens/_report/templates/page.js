"use strict";
const all = (selector, within = document) => Array.from(within.querySelectorAll(selector));

// The ranking's filter and order.

const controls = document.querySelector(".controls");
const { search, standing } = controls.elements;
const unfold = document.getElementById("unfold");
const folded = (text) => text.normalize("NFKC").toLowerCase().trim();
const nameOf = (row) => row.cells[0].firstElementChild.textContent;
const names = new Intl.Collator(document.documentElement.lang, { numeric: true });
const ascending = (key, a, b) =>
  key === "feature" ? names.compare(nameOf(a), nameOf(b)) : a.dataset[key] - b.dataset[key] || a.dataset.rank - b.dataset.rank;

function filter() {
  const wanted = folded(search.value);
  const rows = all(".ranked tbody tr");
  for (const row of rows) {
    const hasStanding = !standing?.value || row.dataset.standing.split(" ").includes(standing.value);
    row.hidden = !(hasStanding && folded(nameOf(row)).includes(wanted));
  }
  const shown = rows.filter((row) => !row.hidden).length;
  const count = document.querySelector(".count");
  count.textContent = shown < rows.length ? count.dataset.pattern.replace("{shown}", shown) : "";
  if (unfold && shown < rows.length) unfold.checked = true;
}

function sort(button) {
  const heading = button.parentElement;
  const body = heading.closest("table").tBodies[0];
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  body.append(...Array.from(body.rows).sort((a, b) => sign * ascending(button.dataset.sort, a, b)));
  if (unfold) unfold.checked = true;
}

controls.addEventListener("input", filter);
controls.addEventListener("submit", (event) => event.preventDefault());
// After Back, a browser may have put the controls' values back.
addEventListener("pageshow", filter);
controls.hidden = false;
for (const button of all("button[data-sort]")) {
  button.addEventListener("click", () => sort(button));
  button.disabled = false;
}

// Reading a chart by pointer or keyboard.

function inWords(row) {
  const headings = row.closest("table").tHead.rows[0].cells;
  return Array.from(row.cells)
    .filter((cell) => cell.textContent)
    .map((cell) => `${headings[cell.cellIndex].textContent}: ${cell.textContent}`)
    .join(" · ");
}

function makeReadable(chart) {
  const plot = chart.querySelector(".plot");
  const readout = chart.querySelector(".readout");
  const cursor = plot.appendChild(document.createElement("i"));
  // A row that lies beyond the axis has neither.
  const spots = all("tbody tr:is([data-x], [data-y])", chart).map((row) => ({ row, x: Number(row.dataset.x), y: Number(row.dataset.y) }));
  // Where groups each have a curve, all are read at once.
  const hasCurves = spots.every((spot) => Number.isNaN(spot.x) || Number.isNaN(spot.y)) && all("thead .label", chart).length > 1;
  const groupOf = (spot) => (hasCurves ? spot.row.cells[0].textContent : "");
  const groups = [...new Set(spots.map(groupOf))].map((name) => spots.filter((spot) => groupOf(spot) === name));
  const steps = groups.reduce((most, group) => (group.length > most.length ? group : most), []);
  let current = -1;

  function nearest(among, to) {
    const distance = (spot) => Math.hypot(spot.x - to.x || 0, spot.y - to.y || 0);
    return among.reduce((best, spot) => (distance(spot) < distance(best) ? spot : best));
  }

  function show(step) {
    const spot = steps[(current = Math.max(0, Math.min(step, steps.length - 1)))];
    readout.textContent = groups.map((group) => inWords((group === steps ? spot : nearest(group, spot)).row)).join("\n");
    cursor.className = `cursor ${Number.isNaN(spot.y) ? "upright" : Number.isNaN(spot.x) ? "level" : "cell"}`;
    cursor.style.left = Number.isNaN(spot.x) ? "" : `${100 * spot.x}%`;
    cursor.style.top = Number.isNaN(spot.y) ? "" : `${100 * spot.y}%`;
  }

  function point(event) {
    const box = plot.getBoundingClientRect();
    const to = { x: (event.clientX - box.left) / box.width, y: (event.clientY - box.top) / box.height };
    show(steps.indexOf(nearest(steps, to)));
  }

  if (!steps.length) return;
  plot.tabIndex = 0;
  readout.textContent = readout.dataset.hint;
  plot.addEventListener("pointermove", point);
  plot.addEventListener("pointerdown", point);
  plot.addEventListener("keydown", (event) => {
    const moves = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1, Home: -Infinity, End: Infinity };
    if (!(event.key in moves) || event.altKey) return;
    event.preventDefault();
    show(current + moves[event.key]);
  });
}

all(".chart").forEach(makeReadable);

// Downloads.

function save(blob, name) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

async function download(button) {
  const svg = button.closest("[data-chart]").querySelector(".plot > svg");
  const source = new XMLSerializer().serializeToString(svg);
  const name = `${button.parentElement.dataset.name}.${button.dataset.format}`;
  if (button.dataset.format === "svg") return save(new Blob([source], { type: "image/svg+xml" }), name);
  const image = Object.assign(new Image(), { src: `data:image/svg+xml,${encodeURIComponent(source)}` });
  await image.decode();
  const { width, height } = svg.viewBox.baseVal;
  const canvas = Object.assign(document.createElement("canvas"), { width: 1600, height: (1600 * height) / width });
  const pen = Object.assign(canvas.getContext("2d"), { fillStyle: "#fff" });
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.drawImage(image, 0, 0, canvas.width, canvas.height);
  canvas.toBlob((blob) => save(blob, name));
}

for (const button of all("button[data-format]")) {
  button.addEventListener("click", () => download(button));
  button.hidden = false;
}

// Print has the numbers, also where the style sheet cannot unfold them.

let unfolded = [];
addEventListener("beforeprint", () => {
  unfolded = all("details.printed:not([open])");
  for (const fold of unfolded) fold.open = true;
});
addEventListener("afterprint", () => {
  for (const fold of unfolded) fold.open = false;
});

// In a notebook's frame, a link to "#id" would load the notebook itself.
if (location.protocol === "about:") {
  document.addEventListener("click", (event) => {
    const link = event.target.closest('a[href^="#"]');
    if (!link) return;
    event.preventDefault();
    const target = document.getElementById(link.getAttribute("href").slice(1));
    target.tabIndex = -1;
    target.focus({ preventScroll: true });
    scrollBy(0, target.getBoundingClientRect().top);
  });
}
