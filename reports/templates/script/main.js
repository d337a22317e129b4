// Joins the controls to the address: a control changes the address, and the page is drawn from that.

/** @import {Ref} from "./data.js" */
/** @import {Address} from "./address.js" */
import { address, go } from "./address.js";
import { dialog, showCell } from "./cell.js";
import { chosenRuns, drawChanges } from "./changes.js";
import { drawClaims } from "./claims.js";
import { byId, data, text } from "./data.js";
import { drawMatrix } from "./matrix.js";
import { keepForReload, remember, restore } from "./position.js";

const VIEWS = { matrix: drawMatrix, changes: drawChanges, claims: drawClaims };
const CHOICES = /** @type {const} */ (["run", "launch", "mode", "before", "after"]);
const SWITCHES = /** @type {const} */ (["differing", "only"]);

const search = byId("search", HTMLInputElement);
const scenario = byId("scenario", HTMLButtonElement);
const severities = [...byId("severities", HTMLDivElement).querySelectorAll("button")];

/** What the views were last drawn from. Opening a cell does not draw them again, so the reader keeps their place. */
let drawn = "";

/** @type {(wanted: Address) => void} */
function setControls(wanted) {
  const [before, after] = chosenRuns(wanted).map((run) => String(run + 1));
  for (const key of CHOICES) byId(key, HTMLSelectElement).value = { ...wanted, before, after }[key];
  for (const key of SWITCHES) byId(key, HTMLInputElement).checked = wanted[key] !== "";
  for (const button of severities) button.ariaPressed = String(wanted.show.split(",").includes(button.value));
  if (search.value !== wanted.search) search.value = wanted.search;
  scenario.hidden = wanted.scenario === "";
  scenario.textContent = `Only ${wanted.scenario} ✕`;
}

/** @type {(isReturn: boolean) => void} `isReturn` says that the reader comes back to a place, as by Back or a reload. */
function draw(isReturn) {
  const wanted = address();
  const filters = JSON.stringify({ ...wanted, cell: "", in: "" });
  if (filters !== drawn) {
    if (drawn !== "") remember(drawn);
    const isOtherView = drawn !== "" && JSON.parse(drawn).view !== wanted.view;
    drawn = filters;
    setControls(wanted);
    const shown = wanted.view === "claims" || (wanted.view === "changes" && data.runs.length > 1) ? wanted.view : "matrix";
    for (const name of Object.keys(VIEWS)) {
      byId(`${name}-view`, HTMLElement).hidden = name !== shown;
      byId(`show-${name}`, HTMLButtonElement).ariaPressed = String(name === shown);
    }
    VIEWS[shown](wanted);
    if (isReturn || isOtherView) restore(drawn, isReturn);
  }
  showCell(wanted);
}

/** @type {(id: string, refs: Ref[]) => void} */
function offer(id, refs) {
  byId(id, HTMLSelectElement).append(...[...new Set(refs)].map((ref) => new Option(text(ref), text(ref))));
}

for (const id of ["run", "before", "after"]) {
  byId(id, HTMLSelectElement).append(...data.runs.map((run, at) => new Option(text(run.name), String(at + 1))));
}
byId("run", HTMLSelectElement).hidden = data.runs.length < 2;
offer("launch", data.columns.map((column) => column.launch));
offer("mode", data.rows.map((row) => row.mode));

for (const key of CHOICES) {
  const choice = byId(key, HTMLSelectElement);
  choice.addEventListener("input", () => go({ [key]: choice.value }));
}
for (const key of SWITCHES) {
  const box = byId(key, HTMLInputElement);
  box.addEventListener("input", () => go({ [key]: box.checked ? "yes" : "" }));
}
for (const button of severities) {
  button.addEventListener("click", () => {
    const pressed = severities.filter((other) => (other.ariaPressed === "true") !== (other === button));
    go({ show: pressed.map((other) => other.value).join(",") });
  });
}
for (const name of Object.keys(VIEWS)) {
  byId(`show-${name}`, HTMLButtonElement).addEventListener("click", () => go({ view: name === "matrix" ? "" : name }));
}
scenario.addEventListener("click", () => go({ scenario: "" }));
// One search is one step back, however many keys it took.
search.addEventListener("input", () => go({ search: search.value, scenario: "" }, address().search !== ""));
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === search || dialog.open) return;
  event.preventDefault();
  search.select();
  search.focus();
});
addEventListener("hashchange", (event) => draw(event.isTrusted));
addEventListener("pagehide", () => {
  remember(drawn);
  keepForReload();
});

draw(true);
