// Draws the matrix and the cell view from the page's data, whose shapes are those of src/html/data.rs.
// Text enters the page only as text nodes.

/**
 * @typedef {number} Ref A place in `Data.texts`.
 * @typedef {[label: string, text: Ref][]} Facts
 * @typedef {{version: Ref, platform: Ref, label: Ref, warnings: Ref[]}} Head
 * @typedef {{run: number, launch: Ref}} Column
 * @typedef {{severity: string, repeat: number | null, seconds: number, mode: Ref | null, explanation: Facts,
 *   probes: Facts, calls: [Facts, Ref | null][], timeline: [number, Ref | null, Ref][], rerun: Ref | null}} Detail
 * @typedef {{column: number, severity: string, unstable: boolean, unmeasured: boolean, pins_looser?: boolean,
 *   repeats: Detail[]}} Place
 * @typedef {{scenario: Ref, mode: Ref, title: Ref, pinned: boolean, unconfirmed: boolean, claims: Ref[],
 *   issues: Ref[], entries: Place[]}} Row
 * @typedef {{texts: string[], links: Ref[], runs: Head[], columns: Column[], rows: Row[]}} Data
 */

const URGENCY = ["looser", "stricter", "fail", "inconclusive", "fixed", "known", "skipped", "pass"];
/** How many cells are drawn at a time. */
const BATCH = 800;
/** With more columns than this, a cell shows its sign without its word. */
const ROOMY_COLUMNS = 8;

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
function byId(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no ${id}`);
  return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Partial<HTMLElementTagNameMap[K]>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[K]}
 */
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** @type {Data} */
const data = JSON.parse(byId("data", HTMLScriptElement).text);
const links = new Set(data.links);
/** @type {(ref: Ref) => string} */
const text = (ref) => data.texts[ref];

const search = byId("search", HTMLInputElement);
const runChoice = byId("run", HTMLSelectElement);
const launchChoice = byId("launch", HTMLSelectElement);
const modeChoice = byId("mode", HTMLSelectElement);
const differing = byId("differing", HTMLInputElement);
const severities = [...byId("severities", HTMLDivElement).querySelectorAll("button")];
const matrix = byId("matrix", HTMLTableElement);
const claims = byId("claims", HTMLTableElement);
const more = byId("more", HTMLButtonElement);
const dialog = byId("cell", HTMLDialogElement);

/** @type {{columns: number[], rows: Row[], body: HTMLTableSectionElement}} What the filters let through. */
let view;

// Filters

/** @type {Map<Row, string>} */
const haystacks = new Map();

/** @type {(row: Row) => string} */
function haystack(row) {
  let found = haystacks.get(row);
  if (found === undefined) {
    const refs = new Set([row.title, ...row.claims, ...row.issues]);
    for (const detail of row.entries.flatMap((place) => place.repeats)) {
      for (const [, ref] of detail.explanation) refs.add(ref);
      for (const [facts] of detail.calls) refs.add(facts[0][1]);
    }
    const ids = row.entries.map((place) => cellId(row, place));
    found = [...new Set(ids), ...tags(row), ...[...refs].map(text)].join("\n").toLowerCase();
    haystacks.set(row, found);
  }
  return found;
}

/** @type {(row: Row) => string[]} */
function tags(row) {
  return [...(row.pinned ? ["pinned"] : []), ...(row.unconfirmed ? ["unconfirmed"] : [])];
}

/** @type {(row: Row, place: Place) => string} */
function cellId(row, place) {
  return `${text(row.scenario)}@${text(row.mode)}/${text(data.columns[place.column].launch)}`;
}

/** @type {() => void} */
function filter() {
  /** @type {(choice: HTMLSelectElement, value: number) => boolean} */
  const allows = (choice, value) => choice.value === "" || Number(choice.value) === value;
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const wanted = severities.filter((button) => button.ariaPressed === "true").map((button) => button.value);
  const open = data.columns.map(({ run, launch }) => allows(runChoice, run) && allows(launchChoice, launch));

  const ranked = data.rows.flatMap((row) => {
    const seen = new Set(row.entries.filter((place) => open[place.column]).map((place) => place.severity));
    const matches =
      seen.size >= (differing.checked ? 2 : 1) &&
      allows(modeChoice, row.mode) &&
      (wanted.length === 0 || wanted.some((severity) => seen.has(severity))) &&
      words.every((word) => haystack(row).includes(word));
    return matches ? [{ row, rank: URGENCY.findIndex((severity) => seen.has(severity)) }] : [];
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

  for (const claim of claims.tBodies[0].rows) {
    claim.hidden = !words.every((word) => claim.textContent.toLowerCase().includes(word));
  }
}

// The matrix

/** @type {(at: number) => string} The class of a column that starts a run. */
function edge(at) {
  return at === 0 || data.columns[view.columns[at]].run !== data.columns[view.columns[at - 1]].run ? "first" : "";
}

/** @type {() => HTMLTableSectionElement} */
function head() {
  const columns = view.columns.map((column) => data.columns[column]);
  const runs = [...new Set(columns.map(({ run }) => run))].map((run) => {
    const { version, platform, label } = data.runs[run];
    const colSpan = columns.filter((column) => column.run === run).length;
    const where = make("span", { className: "faint" }, text(platform));
    return make("th", { scope: "colgroup", className: "run first", colSpan, title: text(label) }, text(version), where);
  });
  const launches = columns.map(({ launch }, at) => make("th", { scope: "col", className: `launch ${edge(at)}` }, text(launch)));
  const corner = make("th", { scope: "col", rowSpan: 2 }, "Scenario");
  return make("thead", {}, make("tr", {}, corner, ...runs), make("tr", {}, ...launches));
}

/** @type {(row: Row, place: Place) => HTMLButtonElement} */
function entry(row, place) {
  const { severity, unmeasured, unstable, pins_looser: pinsLooser } = place;
  const state = `${severity}${unmeasured ? ", unmeasured" : ""}${pinsLooser ? ", pinned looser" : ""}${unstable ? ", unstable" : ""}`;
  const ariaLabel = `${state}: ${cellId(row, place)}, ${text(data.runs[data.columns[place.column].run].label)}`;
  const word = view.columns.length > ROOMY_COLUMNS ? "" : severity;
  const properties = { className: `chip ${severity}`, tabIndex: -1, title: state, ariaLabel, onclick: () => show(row, place) };
  return make("button", properties, `${word}${unmeasured ? "*" : ""}${pinsLooser ? "!" : ""}${unstable ? "~" : ""}`);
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

/** @type {() => void} */
function drawMore() {
  const from = view.body.rows.length;
  view.body.append(...view.rows.slice(from, from + Math.ceil(BATCH / view.columns.length)).map(line));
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

// One cell

/** @type {(facts: Facts) => HTMLElement[]} */
function factList(facts) {
  const items = facts.flatMap(([label, ref]) => {
    /** @type {Node | string} */
    let value = text(ref);
    if (label === "call") value = make("code", {}, value);
    else if (label === "source" && links.has(ref)) value = make("a", { href: value, rel: "noreferrer" }, value);
    return [make("dt", {}, label), make("dd", {}, value)];
  });
  return items.length === 0 ? [] : [make("dl", { className: "facts" }, ...items)];
}

/** @type {(heading: string, parts: HTMLElement[]) => HTMLElement[]} */
function section(heading, parts) {
  return parts.length === 0 ? [] : [make("h3", {}, heading), ...parts];
}

/** @type {(detail: Detail) => HTMLElement} */
function account(detail) {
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
  return make(
    "article",
    {},
    make("p", { className: "faint" }, make("span", { className: `chip ${detail.severity}` }, detail.severity), about.join(" · ")),
    make("div", { className: `explanation ${detail.severity}` }, ...factList(detail.explanation)),
    ...section("Calls", calls),
    ...section("The cell as a whole", factList(detail.probes)),
    ...section("Timeline", detail.timeline.length === 0 ? [] : [moments]),
    ...section("Rerun", detail.rerun === null ? [] : [make("pre", { tabIndex: 0 }, text(detail.rerun))]),
  );
}

/** @type {(row: Row, place: Place) => void} */
function show(row, place) {
  const run = data.runs[data.columns[place.column].run];
  const warnings = [...run.warnings.map(text), ...(place.unstable ? ["The repeats of this cell differ."] : [])];
  byId("cell-id", HTMLHeadingElement).textContent = cellId(row, place);
  byId("cell-body", HTMLDivElement).replaceChildren(
    make("p", { className: "title" }, text(row.title)),
    make("p", { className: "faint" }, [run.label, ...row.issues].map(text).join(" · ")),
    ...warnings.map((warning) => make("p", { className: "warning" }, warning)),
    ...place.repeats.map(account),
  );
  dialog.showModal();
  dialog.scrollTop = 0;
}

// Controls

/** @type {(wanted: string) => void} */
function switchTo(wanted) {
  for (const name of ["matrix", "claims"]) {
    byId(`${name}-view`, HTMLElement).hidden = name !== wanted;
    byId(`show-${name}`, HTMLButtonElement).ariaPressed = String(name === wanted);
  }
}

/** @type {(scenario: string) => void} */
function jumpTo(scenario) {
  for (const button of severities) button.ariaPressed = "false";
  for (const choice of [runChoice, launchChoice, modeChoice]) choice.value = "";
  differing.checked = false;
  search.value = `${scenario}@`;
  switchTo("matrix");
  filter();
  view.body.querySelector("button")?.focus();
}

/** @type {(choice: HTMLSelectElement, refs: Ref[]) => void} */
function offer(choice, refs) {
  choice.append(...[...new Set(refs)].map((ref) => new Option(text(ref), String(ref))));
}

runChoice.append(...data.runs.map((run, number) => new Option(text(run.label), String(number))));
runChoice.hidden = data.runs.length < 2;
offer(launchChoice, data.columns.map((column) => column.launch));
offer(modeChoice, data.rows.map((row) => row.mode));

for (const control of [search, runChoice, launchChoice, modeChoice, differing]) control.addEventListener("input", filter);
for (const button of severities) {
  button.addEventListener("click", () => {
    button.ariaPressed = String(button.ariaPressed !== "true");
    filter();
  });
}
for (const name of ["matrix", "claims"]) {
  byId(`show-${name}`, HTMLButtonElement).addEventListener("click", () => switchTo(name));
}
claims.addEventListener("click", ({ target }) => {
  if (target instanceof HTMLButtonElement) jumpTo(target.textContent);
});
more.addEventListener("click", () => {
  const first = view.body.rows.length;
  drawMore();
  view.body.rows[first].querySelector("button")?.focus();
});
matrix.addEventListener("keydown", move);
matrix.addEventListener("focusin", ({ target }) => {
  matrix.querySelector('[tabindex="0"]')?.setAttribute("tabindex", "-1");
  if (target instanceof HTMLElement) target.tabIndex = 0;
});
byId("close", HTMLButtonElement).addEventListener("click", () => dialog.close());
dialog.addEventListener("mousedown", ({ clientX }) => {
  if (clientX < dialog.getBoundingClientRect().left) dialog.close();
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === search || dialog.open) return;
  event.preventDefault();
  search.select();
  search.focus();
});

filter();
