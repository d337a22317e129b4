// Narrows the table of claims to the search, and leads from a claim to its scenarios.

/** @import {Address} from "./address.js" */
import { go } from "./address.js";
import { byId, matches, rowsFound, text } from "./data.js";

const claims = byId("claims", HTMLTableElement);

/** @type {(wanted: Address) => void} */
export function drawClaims(wanted) {
  const rows = [...claims.tBodies[0].rows];
  const found = new Set(rowsFound(wanted.search).map((row) => text(row.scenario)));
  for (const row of rows) {
    const hasFound = [...row.querySelectorAll("button")].some((scenario) => found.has(scenario.textContent));
    row.hidden = !hasFound && !matches(wanted.search, () => row.textContent.toLowerCase());
  }
  const shown = rows.filter((row) => !row.hidden).length;
  const scope = wanted.search === "" ? "are shown" : `match the search for "${wanted.search}"`;
  byId("claim-count", HTMLParagraphElement).textContent = `${shown} of ${rows.length} claims ${scope}.`;
}

claims.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLButtonElement)) return;
  go({ view: "", scenario: target.textContent, search: "", show: "", run: "", launch: "", mode: "", differing: "" });
  byId("matrix", HTMLTableElement).querySelector("button")?.focus();
});
