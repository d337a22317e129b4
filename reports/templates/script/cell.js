// Shows one cell in full, in a dialog.

/** @import {Detail, OwnFile, Place, Row} from "./data.js" */
/** @import {Address} from "./address.js" */
import { address, go } from "./address.js";
import { copyButton } from "./copy.js";
import { byId, cellId, data, factList, make, text, toneOf } from "./data.js";

export const dialog = byId("cell", HTMLDialogElement);

/** @type {(heading: string, parts: HTMLElement[]) => HTMLElement[]} */
function section(heading, parts) {
  return parts.length === 0 ? [] : [make("h3", {}, heading), ...parts];
}

/** @type {(line: string) => HTMLElement} A command, with a button that copies it. */
function command(line) {
  const shown = make("pre", { className: "wrapped" }, line);
  return make("div", { className: "command" }, shown, copyButton(shown));
}

/** @type {(file: OwnFile) => HTMLElement[]} A file that the page holds, with a link that saves it. */
function savable({ path, content, redacted }) {
  if (content === null) return [];
  const href = `data:application/octet-stream;base64,${text(content[1])}`;
  const link = make("a", { href, download: text(path).split("/").pop() }, `Save as ${text(path)}`);
  const hidden = make("p", { className: "warning" }, "Secrets and the values of variables are hidden in this file. Put back those that it needs.");
  const shown = make("details", {}, make("summary", {}, `Read ${text(path)}`), make("pre", { className: "wrapped" }, text(content[0])));
  return [make("div", { className: "file" }, link, ...(redacted ? [hidden] : []), shown)];
}

/** @type {(detail: Detail, place: Place) => HTMLElement[]} */
function rerun({ rerun: original, portable }, { files = [] }) {
  if (original === null) return [];
  const lacking = files.filter((file) => file.content === null).map((file) => text(file.path));
  const names = lacking.slice(0, 3).join(", ") + (lacking.length > 3 ? ` and ${lacking.length - 3} more` : "");
  const gap = `It also needs files that this page does not hold: ${names}. Ask for the scenario's folder, or for its \`permatrix export\`.`;
  return [
    ...(files.length === 0 ? [] : [make("p", {}, "This scenario is not built in. Save its files in one folder, read them, and run the command there.")]),
    ...files.flatMap(savable),
    ...(lacking.length === 0 ? [] : [make("p", { className: "warning" }, gap)]),
    command(text(portable ?? original)),
    ...(portable === undefined ? [] : [make("p", { className: "faint original" }, "Where it ran: ", make("code", {}, text(original)))]),
  ];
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
  const story = section("What was expected, and what happened", isExplained ? [explanation] : calls);
  const parts = (place.setup ?? []).flatMap(([name, content]) => [make("h4", {}, text(name)), make("pre", { className: "wrapped" }, text(content))]);
  const hasPlaceholder = [...calls, ...parts].some((part) => part.textContent.includes("{{"));
  const note = make("p", { className: "faint" }, "A name in {{double braces}} stands for a folder or a program of the test.");
  const setup = section("What it ran with", hasPlaceholder ? [...parts, note] : parts);
  return make(
    "article",
    { className: toneOf(place) },
    make("p", { className: "faint" }, make("span", { className: `chip ${detail.severity}` }, detail.known_looser ? "known, and looser" : detail.severity), about.join(" · ")),
    make("div", { className: setup.length === 0 ? "" : "beside" }, make("div", {}, ...story), make("div", {}, ...setup)),
    ...section("Run it again", rerun(detail, place)),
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
