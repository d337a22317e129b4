// Lists what changed between two runs, as `permatrix diff` does. The changes come with the data.

/** @import {Facts, Place, Row} from "./data.js" */
/** @import {Address} from "./address.js" */
import { linkTo } from "./address.js";
import { addressOf } from "./cell.js";
import { byId, cellId, data, factList, isFound, make, text } from "./data.js";

/** @typedef {{row: Row, sides: (Place | undefined)[], id: string}} Pair One cell in both runs. */

const SIDES = ["before", "after"];
/** @type {Record<string, string>} The directions, the most urgent first. */
const DIRECTIONS = { looser: "looser", stricter: "stricter", fail: "changed with no direction" };

/** @type {(wanted: Address) => number[]} The two runs. By default, the last two. */
export function chosenRuns(wanted) {
  return [wanted.before, wanted.after].map((given, side) => (data.runs[Number(given) - 1] ? Number(given) - 1 : data.runs.length - 2 + side));
}

/** @type {(row: Row, runs: number[]) => Pair[]} */
function pairsOf(row, runs) {
  const [old, now] = runs.map((run) => new Map(row.entries.filter((place) => data.columns[place.column].run === run).map((place) => [cellId(row, place), place])));
  return [...new Set([...old.keys(), ...now.keys()])].map((id) => ({ row, id, sides: [old.get(id), now.get(id)] }));
}

/** @type {(pair: Pair) => {severity: string, lines: Facts} | undefined} */
function changeOf({ row, sides: [old, now] }) {
  const found = old && now && row.changes?.find(([launch, from, to]) => launch === data.columns[old.column].launch && from === old.kind && to === now.kind);
  return found && { severity: found[3], lines: found[4] };
}

/** @type {(pair: Pair) => string} Why the cell is not compared. Empty where it is. */
function gapOf({ sides }) {
  const reasons = sides.map((place) => (place ? (place.gap === undefined ? "" : text(place.gap)) : "missing"));
  return reasons.flatMap((reason, side) => (reason === "" ? [] : [`${SIDES[side]}: ${reason}`])).join("; ");
}

/** @type {(pair: Pair, severity: string, word: string, details: HTMLElement[]) => HTMLLIElement} */
function item({ row, id, sides }, severity, word, details) {
  const opens = sides.flatMap((place, side) => (place ? [" ", make("a", { href: linkTo(addressOf(row, place)), ariaLabel: `${SIDES[side]}: ${id}` }, SIDES[side])] : []));
  const heading = make("p", {}, make("span", { className: `chip ${severity}` }, word), " ", make("code", {}, id), ...opens);
  return make("li", {}, heading, make("p", { className: "faint" }, text(row.title)), ...details);
}

/** @type {(heading: string, items: HTMLLIElement[]) => HTMLElement[]} */
function group(heading, items) {
  const list = make("ul", {});
  for (const one of items) list.append(one);
  return items.length === 0 ? [] : [make("section", { className: "group" }, make("h2", {}, heading), list)];
}

/** @type {(wanted: Address) => void} */
export function drawChanges(wanted) {
  const runs = chosenRuns(wanted);
  const pairs = data.rows.filter((row) => isFound(row, wanted.search)).flatMap((row) => pairsOf(row, runs));
  const [parts, changed] = [/** @type {string[]} */ ([]), /** @type {HTMLLIElement[]} */ ([])];
  for (const [severity, word] of Object.entries(DIRECTIONS)) {
    const found = pairs.filter((pair) => changeOf(pair)?.severity === severity);
    const isHidden = severity === "stricter" && wanted.only !== "";
    if (found.length > 0) parts.push(`${found.length} ${word}${isHidden ? " (not shown)" : ""}`);
    for (const pair of isHidden ? [] : found) changed.push(item(pair, severity, word, factList(changeOf(pair)?.lines ?? [])));
  }
  const gaps = pairs.filter(gapOf).map((pair) => item(pair, "inconclusive", "not compared", [make("p", {}, gapOf(pair))]));
  if (gaps.length > 0) parts.push(`${gaps.length} not compared`);
  parts.push(`${pairs.filter((pair) => !changeOf(pair) && !gapOf(pair)).length} unchanged`);
  const scope = wanted.search === "" ? "" : ", among the cells that match the search";
  byId("change-count", HTMLParagraphElement).textContent = `${parts.join(", ")}${scope}.`;

  const warnings = runs.flatMap((run, side) => data.runs[run].warnings.map((warning) => `${SIDES[side]}: ${text(warning)}`));
  if (runs[0] === runs[1]) warnings.push("Both sides are the same run.");
  byId("changes", HTMLDivElement).replaceChildren(
    ...warnings.map((warning) => make("p", { className: "warning" }, warning)),
    ...group("Changes", changed),
    ...group("Not compared", gaps),
  );
}
