// Shows one cell in full, in a dialog.

/** @import {Detail, Place, Row} from "./data.js" */
/** @import {Address} from "./address.js" */
import { address, go } from "./address.js";
import { byId, cellId, data, factList, make, text } from "./data.js";

export const dialog = byId("cell", HTMLDialogElement);

/** @type {(heading: string, parts: HTMLElement[]) => HTMLElement[]} */
function section(heading, parts) {
  return parts.length === 0 ? [] : [make("h3", {}, heading), ...parts];
}

/** @type {(line: string) => HTMLElement} A command, with a button that copies it. */
function command(line) {
  const shown = make("pre", { className: "wrapped" }, line);
  const button = make("button", { className: "copy", ariaLive: "polite" }, "Copy");
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(line);
      button.textContent = "Copied";
    } catch {
      // A page that came over plain HTTP, or stands in a frame, has no clipboard.
      getSelection()?.selectAllChildren(shown);
      button.textContent = "Selected";
    }
  });
  return make("div", { className: "command" }, shown, button);
}

/** @type {(detail: Detail, place: Place) => HTMLElement} */
function account(detail, place) {
  const about = [
    ...(detail.repeat === null ? [] : [`repeat ${detail.repeat}`]),
    `${detail.seconds} s`,
    detail.mode === null ? "no mode reported" : `mode reported: ${text(detail.mode)}`,
  ];
  const calls = detail.calls.flatMap(([facts, screen]) => [
    ...factList(facts),
    ...(screen === null ? [] : [make("pre", { className: "screen", tabIndex: 0, title: "The prompt" }, text(screen))]),
  ]);
  const moments = make("table", { className: "timeline" });
  for (const [at, call, what] of detail.timeline) {
    const columns = [`${(at / 1000).toFixed(2)} s`, call === null ? "" : `call ${text(call)}`, text(what)];
    moments.append(make("tr", {}, ...columns.map((column) => make("td", {}, column))));
  }
  const isExplained = detail.explanation.length > 0;
  const explanation = make("div", { className: `explanation ${detail.severity}` }, ...factList(detail.explanation));
  const story = section("What was promised, and what happened", isExplained ? [explanation] : calls);
  const parts = (place.setup ?? []).flatMap(([name, content]) => [make("h4", {}, text(name)), make("pre", { className: "wrapped" }, text(content))]);
  const setup = section("What it ran with", parts);
  return make(
    "article",
    {},
    make("p", { className: "faint" }, make("span", { className: `chip ${detail.severity}` }, detail.severity), about.join(" · ")),
    make("div", { className: setup.length === 0 ? "" : "beside" }, make("div", {}, ...story), make("div", {}, ...setup)),
    ...section("Run it again", detail.rerun === null ? [] : [command(text(detail.rerun))]),
    ...(isExplained ? section("Calls", calls) : []),
    ...section("The cell as a whole", factList(detail.probes)),
    ...section("Timeline", detail.timeline.length === 0 ? [] : [moments]),
  );
}

/** @type {(row: Row, place: Place) => Partial<Address>} */
export function addressOf(row, place) {
  return { cell: cellId(row, place), in: data.runs.length > 1 ? String(data.columns[place.column].run + 1) : "" };
}

/** @type {(row: Row, place: Place) => HTMLElement[]} */
function body(row, place) {
  const run = data.runs[data.columns[place.column].run];
  const warnings = [...run.warnings.map(text), ...(place.unstable ? ["The repeats of this cell differ."] : [])];
  return [
    make("p", { className: "title" }, text(row.title)),
    make("p", { className: "faint" }, [run.name, ...row.issues].map(text).join(" · ")),
    ...warnings.map((warning) => make("p", { className: "warning" }, warning)),
    ...place.repeats.map((detail) => account(detail, place)),
  ];
}

/** @type {(wanted: Address) => void} Opens the cell that the address names, or closes the one that is open. */
export function showCell(wanted) {
  if (wanted.cell === "") return dialog.close();
  /** @type {(row: Row) => Place | undefined} */
  const within = (row) =>
    row.entries.find((place) => cellId(row, place) === wanted.cell && ["", String(data.columns[place.column].run + 1)].includes(wanted.in));
  const row = data.rows.find(within);
  const place = row && within(row);
  byId("cell-id", HTMLHeadingElement).textContent = wanted.cell;
  const parts = row && place ? body(row, place) : [make("p", { className: "warning" }, "This report has no such cell.")];
  byId("cell-body", HTMLDivElement).replaceChildren(...parts);
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}

/** @type {() => void} */
function leave() {
  if (address().cell !== "") go({ cell: "", in: "" });
}

byId("close", HTMLButtonElement).addEventListener("click", leave);
dialog.addEventListener("cancel", leave);
dialog.addEventListener("close", () => dialog.open || leave());
dialog.addEventListener("mousedown", ({ clientX }) => {
  if (clientX < dialog.getBoundingClientRect().left) leave();
});
