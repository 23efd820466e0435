"use strict";
const ranking = document.getElementById("ranking");
const body = ranking.querySelector("tbody");
const rows = Array.from(body.rows);
const search = document.getElementById("search");
const verdict = document.getElementById("verdict");
const count = document.getElementById("count");

const folded = (text) => text.normalize("NFKC").toLowerCase().trim();
const verdictPlace = (row) => Array.from(verdict.options, (option) => option.value).indexOf(row.dataset.verdict);
const names = new Intl.Collator(document.documentElement.lang, { numeric: true });
const ascending = {
  feature: (a, b) => names.compare(a.cells[1].textContent, b.cells[1].textContent),
  effect: (a, b) => b.dataset.rank - a.dataset.rank,
  verdict: (a, b) => verdictPlace(a) - verdictPlace(b),
};

function filter() {
  const wanted = folded(search.value);
  for (const row of rows) {
    const hasVerdict = !verdict.value || row.dataset.verdict === verdict.value;
    row.hidden = !(hasVerdict && folded(row.cells[1].textContent).includes(wanted));
  }
  const shown = rows.filter((row) => !row.hidden).length;
  count.textContent = shown < rows.length ? count.dataset.pattern.replace("{shown}", shown) : "";
}

function sort(button) {
  const heading = button.parentElement;
  const order = { ascending: "descending", descending: "ascending" }[heading.getAttribute("aria-sort")] || button.dataset.first;
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", order);
  const sign = order === "ascending" ? 1 : -1;
  for (const row of rows.slice().sort((a, b) => sign * ascending[button.dataset.sort](a, b))) body.append(row);
}

search.addEventListener("input", filter);
verdict.addEventListener("change", filter);
for (const button of ranking.querySelectorAll("button")) button.addEventListener("click", () => sort(button));
ranking.querySelector(".controls").hidden = false;

// In a notebook's frame, a link to "#id" would load the notebook itself.
if (location.protocol === "about:") {
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a");
    if (!link) return;
    event.preventDefault();
    const target = document.getElementById(link.getAttribute("href").slice(1));
    target.tabIndex = -1;
    target.focus({ preventScroll: true });
    scrollBy(0, target.getBoundingClientRect().top);
  });
}
