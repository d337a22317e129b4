// Draws the rows and columns that the filters let through, a batch at a time.

/** @import {Place, Row} from "./data.js" */
/** @import {Address} from "./address.js" */
import { go } from "./address.js";
import { addressOf } from "./cell.js";
import { byId, cellId, data, isFound, make, tags, text } from "./data.js";

const URGENCY = ["looser", "stricter", "fail", "inconclusive", "fixed", "known", "skipped", "pass"];
/** How many cells are drawn at a time. */
const BATCH = 800;
/** With more columns than this, a cell shows its sign without its word. */
const ROOMY_COLUMNS = 8;

const matrix = byId("matrix", HTMLTableElement);
const more = byId("more", HTMLButtonElement);

/** @type {{columns: number[], rows: Row[], body: HTMLTableSectionElement}} What the filters let through. */
let view = { columns: [], rows: [], body: make("tbody", {}) };

/** @type {(wanted: Address) => void} */
export function drawMatrix(wanted) {
  const verdicts = wanted.show.split(",").filter(Boolean);
  const open = data.columns.map(({ run, launch }) => ["", String(run + 1)].includes(wanted.run) && ["", text(launch)].includes(wanted.launch));
  const ranked = data.rows.flatMap((row) => {
    const places = row.entries.filter((place) => open[place.column]);
    const seen = new Set(places.map((place) => place.severity));
    const isLooser = places.some((place) => place.known_looser);
    const isWanted =
      seen.size >= (wanted.differing === "" ? 1 : 2) &&
      ["", text(row.mode)].includes(wanted.mode) &&
      ["", text(row.scenario)].includes(wanted.scenario) &&
      (verdicts.length === 0 || verdicts.some((verdict) => seen.has(verdict) || (verdict === "looser" && isLooser))) &&
      isFound(row, wanted.search);
    return isWanted ? [{ row, rank: 2 * URGENCY.findIndex((severity) => seen.has(severity)) - Number(isLooser) }] : [];
  });
  view = {
    columns: [...open.keys()].filter((column) => open[column]),
    rows: ranked.sort((a, b) => a.rank - b.rank).map(({ row }) => row),
    body: make("tbody", {}),
  };
  matrix.className = view.columns.length > ROOMY_COLUMNS ? "dense" : "";
  matrix.replaceChildren(head(), view.body);
  drawMore();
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
    [place.known_looser, "looser", "▲"],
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
    return make("td", { className: edge(at) }, place ? entry(row, place) : "·");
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
}

/** @type {(event: KeyboardEvent) => void} The matrix is one stop for Tab, and the arrows move within it. */
function move(event) {
  const cell = event.target instanceof Element ? event.target.closest("td") : null;
  if (!cell || !(cell.parentElement instanceof HTMLTableRowElement) || event.altKey || event.metaKey) return;
  const [y, x] = [cell.parentElement.sectionRowIndex, cell.cellIndex];
  if (event.key === "ArrowDown" && y + 1 === view.body.rows.length) drawMore();
  const across = [...cell.parentElement.cells].map((other) => other.querySelector("button"));
  // Where a row has no cell in this column its first cell serves, so every row can be reached.
  /** @type {(row: HTMLTableRowElement | undefined) => (HTMLButtonElement | null | undefined)[]} */
  const within = (row) => [row?.cells[x].querySelector("button"), row?.querySelector("button")];
  /** @type {Record<string, (HTMLButtonElement | null | undefined)[] | undefined>} */
  const targets = {
    ArrowRight: across.slice(x + 1),
    ArrowLeft: across.slice(0, x).reverse(),
    ArrowDown: within(view.body.rows[y + 1]),
    ArrowUp: within(view.body.rows[y - 1]),
    Home: across,
    End: [...across].reverse(),
  };
  if (!targets[event.key]) return;
  event.preventDefault();
  targets[event.key]?.find(Boolean)?.focus();
}

/** @type {(button: HTMLElement) => void} Scrolls a cell out from under the header and the column of names. */
function reveal(button) {
  const name = button.closest("tr")?.cells[0];
  const left = name && getComputedStyle(name).position === "sticky" ? name.offsetWidth : 0;
  byId("sheet", HTMLDivElement).style.scrollPadding = `${(matrix.tHead?.offsetHeight ?? 0) + 6}px 6px 6px ${left + 6}px`;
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
  matrix.querySelector('[tabindex="0"]')?.setAttribute("tabindex", "-1");
  target.tabIndex = 0;
  // Scrolling under a pressed mouse button would take the click away.
  if (!target.matches(":active")) reveal(target);
});
addEventListener("beforeprint", () => drawMore(Infinity));
