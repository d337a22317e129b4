// Draws the rows and columns that the filters let through, a batch at a time.

/** @import {Place, Row} from "./data.js" */
/** @import {Address} from "./address.js" */
import { go } from "./address.js";
import { addressOf } from "./cell.js";
import { byId, cellId, data, make, rowsFound, tags, text, toneOf } from "./data.js";

const URGENCY = ["looser", "stricter", "fail", "inconclusive", "fixed", "known", "skipped", "pass"];
/** How many cells are drawn at a time. */
const BATCH = 800;

const matrix = byId("matrix", HTMLTableElement);
const box = byId("sheet", HTMLDivElement);
const more = byId("more", HTMLButtonElement);

/** @type {{columns: number[], rows: Row[], body: HTMLTableSectionElement}} What the filters let through. */
let view = { columns: [], rows: [], body: make("tbody", {}) };

/** @type {(wanted: Address) => void} */
export function drawMatrix(wanted) {
  const verdicts = wanted.show.split(",").filter(Boolean);
  const open = data.columns.map(({ run, launch }) => ["", String(run + 1)].includes(wanted.run) && ["", text(launch)].includes(wanted.launch));
  /** @type {Map<string, number>} How many cells each chip finds under the other filters. */
  const counts = new Map();
  const ranked = rowsFound(wanted.search).flatMap((row) => {
    const places = row.entries.filter((place) => open[place.column]);
    const worst = new Set(places.map((place) => place.severity));
    const isWanted =
      worst.size >= (wanted.differing === "" ? 1 : 2) &&
      ["", text(row.mode)].includes(wanted.mode) &&
      ["", text(row.scenario)].includes(wanted.scenario);
    if (!isWanted) return [];
    const seen = places.flatMap((place) => place.repeats).flatMap((one) => (one.known_looser ? [one.severity, "known-looser"] : [one.severity]));
    for (const verdict of seen) counts.set(verdict, (counts.get(verdict) ?? 0) + 1);
    const rank = 2 * URGENCY.findIndex((severity) => worst.has(severity)) - Number(seen.includes("known-looser"));
    return verdicts.length === 0 || verdicts.some((verdict) => seen.includes(verdict)) ? [{ row, rank }] : [];
  });
  for (const chip of byId("severities", HTMLDivElement).querySelectorAll("button")) {
    chip.querySelector("b")?.replaceChildren(String(counts.get(chip.value) ?? 0));
    chip.classList.toggle("none", !counts.has(chip.value));
    chip.classList.toggle("unreal", data.columns.every((column, at) => !open[at] || data.runs[column.run].fake));
  }
  view = {
    columns: [...open.keys()].filter((column) => open[column]),
    rows: ranked.sort((a, b) => a.rank - b.rank).map(({ row }) => row),
    body: make("tbody", {}),
  };
  matrix.replaceChildren(head(), view.body);
  drawMore();
  box.scrollTop = 0;
  view.body.querySelector("button")?.setAttribute("tabindex", "0");
}

/** @type {(at: number) => string} The class of a column that starts a run. */
function edge(at) {
  return at === 0 || data.columns[view.columns[at]].run !== data.columns[view.columns[at - 1]].run ? "first" : "";
}

/** @type {() => HTMLTableSectionElement} */
function head() {
  const columns = view.columns.map((column) => data.columns[column]);
  const runs = [...new Set(columns.map(({ run }) => run))].map((run) => {
    const { version, platform } = data.runs[run];
    const colSpan = columns.filter((column) => column.run === run).length;
    const where = make("span", { className: "faint" }, text(platform));
    return make("th", { scope: "colgroup", className: "run first", colSpan }, text(version), where);
  });
  const launches = columns.map(({ launch }, at) => make("th", { scope: "col", className: `launch ${edge(at)}` }, text(launch)));
  const corner = make("th", { scope: "col", rowSpan: 2 }, "Scenario");
  return make("thead", {}, make("tr", {}, corner, ...runs), make("tr", {}, ...launches));
}

/** @type {(row: Row, place: Place) => HTMLButtonElement} */
function entry(row, place) {
  /** @type {[applies: boolean | undefined, word: string, sign: string][]} */
  const all = [
    [place.severity === "known" && place.repeats.some((one) => one.known_looser), "looser", "▲"],
    [place.unmeasured, "unmeasured", "*"],
    [place.pins_looser, "pinned looser", "!"],
    [place.unstable, "unstable", "~"],
  ];
  const marks = all.filter(([applies]) => applies);
  const state = [place.severity, ...marks.map(([, word]) => word)].join(", ");
  const ariaLabel = `${state}: ${cellId(row, place)}, ${text(data.runs[data.columns[place.column].run].name)}`;
  const properties = { className: `chip ${place.severity}`, tabIndex: -1, title: state, ariaLabel, onclick: () => go(addressOf(row, place)) };
  return make("button", properties, make("span", { className: "word" }, place.severity), marks.map(([, , sign]) => sign).join(""));
}

/** @type {(row: Row) => HTMLTableRowElement} */
function line(row) {
  const mode = text(row.mode) === "default" ? "" : `@${text(row.mode)}`;
  const name = make("code", {}, text(row.scenario), make("span", { className: "faint" }, mode));
  const marks = tags(row).map((tag) => make("span", { className: "tag" }, tag));
  const cells = view.columns.map((column, at) => {
    const place = row.entries.find((candidate) => candidate.column === column);
    if (place) return make("td", { className: `${edge(at)} ${toneOf(place)}` }, entry(row, place));
    // The arrow keys stop here too, so that they keep to their row or column.
    const { launch, run } = data.columns[column];
    const ariaLabel = `not run: ${text(row.scenario)}@${text(row.mode)}/${text(launch)}, ${text(data.runs[run].name)}`;
    return make("td", { className: edge(at), tabIndex: -1, ariaLabel }, "·");
  });
  return make("tr", {}, make("th", { scope: "row" }, name, ...marks, make("p", {}, text(row.title))), ...cells);
}

/** @type {(cells?: number) => void} */
function drawMore(cells = BATCH) {
  const from = view.body.rows.length;
  for (const row of view.rows.slice(from, from + Math.ceil(cells / view.columns.length))) view.body.append(line(row));
  const [drawn, matching] = [view.body.rows.length, view.rows.length];
  more.hidden = drawn === matching;
  byId("count", HTMLSpanElement).textContent =
    `${matching} of ${data.rows.length} rows match${more.hidden ? "" : `, the first ${drawn} shown`}.`;
  fit();
}

/** @type {() => void} Takes the roomiest layout in which no column is cut off. The last has signs without words. */
function fit() {
  for (const layout of ["", "tight", "dense"]) {
    matrix.className = layout;
    if (box.scrollWidth <= box.clientWidth) return;
  }
}

/** @type {(cell: HTMLTableCellElement | undefined) => HTMLElement | undefined} What takes the focus in a cell. */
const stopIn = (cell) => cell?.querySelector("button") ?? cell;

/** @type {() => {rows: number, focus: [number, number] | null}} How many rows are drawn, and the cell that Tab leads to. */
export function matrixPosition() {
  const cell = view.body.querySelector('[tabindex="0"]')?.closest("td");
  const row = cell?.closest("tr");
  return { rows: view.body.rows.length, focus: cell && row ? [row.sectionRowIndex, cell.cellIndex] : null };
}

/** @type {(position: ReturnType<typeof matrixPosition>) => void} */
export function restoreMatrix({ rows, focus }) {
  if (rows > view.body.rows.length) drawMore((rows - view.body.rows.length) * view.columns.length);
  const stop = focus && stopIn(view.body.rows[focus[0]]?.cells[focus[1]]);
  if (stop) makeTabStop(stop);
}

/** @type {(stop: HTMLElement) => void} */
function makeTabStop(stop) {
  matrix.querySelector('[tabindex="0"]')?.setAttribute("tabindex", "-1");
  stop.tabIndex = 0;
}

/** @type {(event: KeyboardEvent) => void} The matrix is one stop for Tab, and the arrows move within it. */
function move(event) {
  const cell = event.target instanceof Element ? event.target.closest("td") : null;
  if (!cell || !(cell.parentElement instanceof HTMLTableRowElement) || event.altKey || event.metaKey) return;
  const [y, x] = [cell.parentElement.sectionRowIndex, cell.cellIndex];
  if (event.key === "ArrowDown" && y + 1 === view.body.rows.length) drawMore();
  /** @type {Record<string, [number, number] | undefined>} */
  const targets = {
    ArrowRight: [y, x + 1],
    ArrowLeft: [y, Math.max(1, x - 1)],
    ArrowDown: [y + 1, x],
    ArrowUp: [y - 1, x],
    Home: [y, 1],
    End: [y, view.columns.length],
  };
  const target = targets[event.key];
  if (!target) return;
  event.preventDefault();
  stopIn(view.body.rows[target[0]]?.cells[target[1]])?.focus();
}

/** @type {(button: HTMLElement) => void} Scrolls a cell out from under the header and the column of names. */
function reveal(button) {
  const name = button.closest("tr")?.cells[0];
  const left = name && getComputedStyle(name).position === "sticky" ? name.offsetWidth : 0;
  box.style.scrollPadding = `${(matrix.tHead?.offsetHeight ?? 0) + 6}px 6px 6px ${left + 6}px`;
  button.scrollIntoView({ block: "nearest", inline: "nearest" });
}

more.addEventListener("click", () => {
  const first = view.body.rows.length;
  drawMore();
  view.body.rows[first].querySelector("button")?.focus();
});
matrix.addEventListener("keydown", move);
matrix.addEventListener("focusin", ({ target }) => {
  if (!(target instanceof HTMLElement)) return;
  makeTabStop(target);
  // Scrolling under a pressed mouse button would take the click away.
  if (!target.matches(":active")) reveal(target);
});
addEventListener("resize", fit);
addEventListener("beforeprint", () => drawMore(Infinity));
