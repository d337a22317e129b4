// Lists what changed between two runs, as `permatrix diff` does. The changes come with the data.

/** @import {Facts, Place, Row} from "./data.js" */
/** @import {Address} from "./address.js" */
import { linkTo } from "./address.js";
import { addressOf } from "./cell.js";
import { byId, cellId, data, factList, make, rowsFound, text } from "./data.js";

/** @typedef {{row: Row, sides: (Place | undefined)[], id: string}} Pair One cell in both runs. */

const SIDES = ["before", "after"];
/** @type {Record<string, string>} The directions, the most urgent first. */
const DIRECTIONS = { looser: "looser", stricter: "stricter", fail: "with no direction" };

/** What a change means, the most urgent first: the heading of its list, and the tone and word of its chip. */
const MEANINGS = {
  regression: ["Regressions: as expected before, and not after", "fail", "regression"],
  other: ["Other changes", "known", "changed"],
  fix: ["Fixes: not as expected before, and as expected after", "fixed", "fix"],
};
const [AS_EXPECTED, UNEXPECTED] = [["pass", "fixed"], ["looser", "stricter", "known"]];

/** @type {(wanted: Address) => number[]} The two runs. By default, the newest version and the one before. */
export function chosenRuns(wanted) {
  return [wanted.before, wanted.after].map((given, side) => (data.runs[Number(given) - 1] ? Number(given) - 1 : data.compared[side]));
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

/** @type {(place: Place | undefined, verdicts: string[]) => boolean} */
const hasOnly = (place, verdicts) => place?.repeats.every((one) => verdicts.includes(one.severity)) ?? false;

/** @type {(pair: Pair) => string} A key of `MEANINGS`. Where the scenario was edited, its expectations tell nothing. */
function meaningOf(pair) {
  const [old, now] = pair.sides;
  if (changeOf(pair)?.lines.some(([label]) => label === "note")) return "other";
  if (hasOnly(old, AS_EXPECTED) && now?.repeats.some((one) => UNEXPECTED.includes(one.severity))) return "regression";
  return hasOnly(old, UNEXPECTED) && hasOnly(now, AS_EXPECTED) ? "fix" : "other";
}

/** @type {(pair: Pair) => string} Why the cell is not compared. Empty where it is. */
function gapOf({ sides }) {
  const reasons = sides.map((place) => (place ? (place.gap === undefined ? "" : text(place.gap)) : "missing"));
  return reasons.flatMap((reason, side) => (reason === "" ? [] : [`${SIDES[side]}: ${reason}`])).join("; ");
}

/** @type {(pair: Pair, marks: HTMLElement[], details: HTMLElement[]) => HTMLLIElement} */
function item({ row, id, sides }, marks, details) {
  const opens = sides.flatMap((place, side) => {
    const name = `${SIDES[side]}: ${place?.severity}`;
    return place ? [" ", make("a", { href: linkTo(addressOf(row, place)), ariaLabel: `${name}, ${id}` }, name)] : [];
  });
  return make("li", {}, make("p", {}, ...marks, " ", make("code", { className: "subject" }, id), ...opens), make("p", { className: "faint" }, text(row.title)), ...details);
}

/** @type {(tone: string, word: string) => HTMLElement} */
const chip = (tone, word) => make("span", { className: `chip ${tone}` }, word);

/** @type {(heading: string, items: HTMLLIElement[]) => HTMLElement[]} */
function group(heading, items) {
  const list = make("ul", {});
  for (const one of items) list.append(one);
  return items.length === 0 ? [] : [make("section", { className: "group" }, make("h2", {}, `${heading} `, make("span", { className: "faint" }, String(items.length))), list)];
}

/** @type {(wanted: Address) => void} */
export function drawChanges(wanted) {
  const runs = chosenRuns(wanted);
  const pairs = rowsFound(wanted.search).flatMap((row) => pairsOf(row, runs));
  const [parts, changed] = [/** @type {string[]} */ ([]), /** @type {[Pair, string][]} */ ([])];
  for (const [severity, word] of Object.entries(DIRECTIONS)) {
    const found = pairs.filter((pair) => changeOf(pair)?.severity === severity);
    const isHidden = severity === "stricter" && wanted.only !== "";
    if (found.length > 0) parts.push(`${found.length} ${word}${isHidden ? " (not shown)" : ""}`);
    for (const pair of isHidden ? [] : found) changed.push([pair, word]);
  }
  const lists = Object.entries(MEANINGS).flatMap(([meaning, [heading, tone, word]]) => {
    const own = changed.filter(([pair]) => meaningOf(pair) === meaning);
    return group(heading, own.map(([pair, direction]) => {
      // A loosening that is no fix keeps its alarm, whatever the scenario expects.
      const mark = direction === "looser" && meaning !== "fix" ? chip("looser", direction) : make("span", { className: "tag" }, direction);
      mark.classList.add("direction");
      return item(pair, [chip(tone, word), mark], factList(changeOf(pair)?.lines ?? []));
    }));
  });
  const gaps = pairs.filter(gapOf).map((pair) => item(pair, [chip("inconclusive", "not compared")], [make("p", {}, gapOf(pair))]));
  if (gaps.length > 0) parts.push(`${gaps.length} not compared`);
  const same = pairs.filter((pair) => !changeOf(pair) && !gapOf(pair));
  const stillWrong = same.filter((pair) => !hasOnly(pair.sides[1], AS_EXPECTED)).length;
  parts.push(`${same.length} unchanged${stillWrong === 0 ? "" : `, of which ${stillWrong} ${stillWrong === 1 ? "is" : "are"} still not as expected`}`);
  const scope = wanted.search === "" ? "" : ", among the cells that match the search";
  const [regressions, fixes] = ["regression", "fix"].map((meaning) => pairs.filter((pair) => changeOf(pair) && meaningOf(pair) === meaning).length);
  const lead = `${regressions} regression${regressions === 1 ? "" : "s"} and ${fixes} fix${fixes === 1 ? "" : "es"}. In all:`;
  byId("change-count", HTMLParagraphElement).textContent = `${lead} ${parts.join(", ")}${scope}.`;

  const warnings = runs.flatMap((run, side) => data.runs[run].warnings.map((warning) => `${SIDES[side]}: ${text(warning)}`));
  if (runs[0] === runs[1]) warnings.push("Both sides are the same run.");
  byId("changes", HTMLDivElement).replaceChildren(
    ...warnings.map((warning) => make("p", { className: "warning" }, warning)),
    ...lists,
    ...group("Not compared", gaps),
  );
}
