// The page of `history`: a control changes the address, and the rows are hidden or shown by that.

/** @import {Address} from "./address.js" */
import { address, go, linkTo } from "./address.js";

const ROWS_AT_ONCE = 40;
const CHIPS = { looser: "looser", "": "fail", stricter: "stricter" };

/** @type {(selector: string, within?: ParentNode) => HTMLElement[]} */
const all = (selector, within = document) => /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);
/** @type {(id: string) => HTMLInputElement} It also stands for a select, of which only the value is used. */
const control = (id) => /** @type {HTMLInputElement} */ (all(`#${id}`)[0]);

const asked = control("controls").dataset;
const releases = all("#from option").map((option) => option.textContent ?? "");
const rows = all("[data-cause]").map((row) => ({
  row: /** @type {HTMLDetailsElement} */ (row),
  id: row.dataset.cause ?? "",
  lines: all("[data-windows]", row).map((line) => ({
    line,
    at: Number(line.dataset.at),
    windows: /** @type {number[][]} */ (JSON.parse(line.dataset.windows ?? "[]")),
  })),
}));

let limit = ROWS_AT_ONCE;

/** @type {(wanted: Address) => {from: number, to: number, isNet: boolean}} */
function range(wanted) {
  const place = (/** @type {string} */ release, /** @type {number} */ end) => (releases.includes(release) ? releases.indexOf(release) : end);
  const [from, to] = [place(wanted.from, 0), place(wanted.to, releases.length - 1)].sort((a, b) => a - b);
  return { from, to, isNet: wanted.all === "" ? asked.net === "true" || wanted.from !== "" : wanted.all === "no" };
}

/**
 * Shows those changes of a cause that lie in the range.
 * @type {(cause: typeof rows[number], chosen: ReturnType<typeof range>) => string[]} Their directions.
 */
function showLines({ row, lines }, { from, to, isNet }) {
  const inRange = lines.filter(({ at, windows }) => (isNet ? windows.some(([a, b, c, d]) => a <= from && from < b && c <= to && to < d) : from < at && at <= to));
  // A link can lead to a cause outside the range.
  const shown = inRange.length > 0 ? inRange : lines.filter(({ at }) => at > 0);
  for (const one of lines) one.line.hidden = !shown.includes(one);
  for (const list of all("dl:has([data-windows])", row)) list.hidden = all("[data-windows]:not([hidden])", list).length === 0;
  return inRange.map(({ line }) => line.dataset.direction ?? "");
}

/** @type {(found: {row: HTMLElement, direction: string}[], holes: number) => string} */
function totals(found, holes) {
  const parts = Object.keys(CHIPS).flatMap((direction) => {
    const alike = found.filter((cause) => cause.direction === direction);
    const having = (/** @type {string} */ notice) => alike.filter(({ row }) => row.dataset.notice === notice).length;
    const notices = ["silent", "unknown"].filter(having).map((notice) => `${having(notice)} ${notice}`).join(", ");
    return alike.length === 0 ? [] : [`${alike.length} ${direction || "with no direction"}${notices && ` (${notices})`}`];
  });
  const causes = found.length === 0 ? "No change matches." : `${found.length} cause${found.length === 1 ? "" : "s"}: ${parts.join(", ")}.`;
  return holes === 0 ? causes : `${causes} Some releases have no answer in some cells.`;
}

/** @type {() => void} */
function draw() {
  const wanted = address();
  const chosen = range(wanted);
  const values = { from: releases[chosen.from], to: releases[chosen.to], only: wanted.only, notice: wanted.notice, search: wanted.search };
  for (const [id, value] of Object.entries(values)) if (control(id).value !== value) control(id).value = value;
  control("all").checked = !chosen.isNet;

  const words = wanted.search.toLowerCase().split(/\s+/);
  const found = rows.flatMap((cause) => {
    const directions = showLines(cause, chosen);
    const [direction, chip] = Object.entries(CHIPS).find(([word]) => directions.includes(word)) ?? [];
    const { notice, search = "" } = cause.row.dataset;
    const isWanted = directions.some((way) => wanted.only === "" || way === "" || way === wanted.only)
      && ["", notice].includes(wanted.notice) && words.every((word) => search.includes(word));
    if (direction === undefined || !isWanted) return [];
    Object.assign(all(".chip", cause.row)[0], { className: `chip ${chip}`, textContent: direction || "changed" });
    return [{ ...cause, direction }];
  });
  const shown = new Set(found.slice(0, limit).map(({ id }) => id));
  for (const { row, id } of rows) row.hidden = !shown.has(id) && id !== wanted.cause;

  const holes = all("#holes li");
  for (const hole of holes) hole.hidden = Number(hole.dataset.to) < chosen.from || Number(hole.dataset.from) > chosen.to;
  const open = holes.filter((hole) => !hole.hidden).length;
  for (const section of all("#holes")) section.hidden = open === 0;
  control("range").textContent = `what changed in Claude Code from ${values.from} to ${values.to}`;
  control("totals").textContent = totals(found, open);
  control("count").textContent = found.length > limit ? `${limit} of ${found.length} causes are shown.` : "";
  control("more").hidden = found.length <= limit;
  for (const { row, id } of rows) if (!row.hidden) Object.assign(all(".link", row)[0], { hidden: false, href: linkTo({ cause: id }) });
}

/** The cause that the address named when the page was last drawn. */
let opened = "";

/** @type {() => void} */
function follow() {
  draw();
  const { cause } = address();
  for (const { row, id } of rows) {
    if (id === opened || id === cause) row.open = id === cause;
    if (id === cause && id !== opened) row.scrollIntoView({ block: "nearest" });
  }
  opened = cause;
}

/** @type {(changes: Partial<Address>, replaces?: boolean) => void} */
function filter(changes, replaces) {
  limit = ROWS_AT_ONCE;
  go({ ...changes, cause: "" }, replaces);
}

/** @type {(count: number) => void} */
function showUpTo(count) {
  limit = count;
  draw();
}

for (const key of ["from", "to", "only", "notice"]) control(key).addEventListener("input", () => filter({ [key]: control(key).value }));
control("all").addEventListener("input", () => filter({ all: control("all").checked ? "yes" : "no" }));
// One search is one step back, however many keys it took.
control("search").addEventListener("input", () => filter({ search: control("search").value }, address().search !== ""));
control("more").addEventListener("click", () => showUpTo(limit + ROWS_AT_ONCE));
addEventListener("beforeprint", () => showUpTo(rows.length));
for (const { row, id } of rows) {
  all("summary", row)[0].addEventListener("click", (event) => {
    event.preventDefault();
    if (row.open && id !== opened) row.open = false;
    else go({ cause: row.open ? "" : id });
  });
}
addEventListener("hashchange", follow);

// A range without releases has nothing to choose from.
if (releases.length > 0) {
  control("controls").hidden = false;
  if (location.hash === "" && (asked.only || asked.search)) go({ only: asked.only, search: asked.search }, true);
  else follow();
}
