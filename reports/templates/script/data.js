// The page's data, whose shapes are those of src/html/data.rs, and the means to put it on the page.
// Text enters the page only as text nodes.

/**
 * @typedef {number} Ref A place in `Data.texts`.
 * @typedef {[label: string, text: Ref][]} Facts
 * @typedef {{version: Ref, platform: Ref, name: Ref, warnings: Ref[], fake: boolean}} Head
 * @typedef {{run: number, launch: Ref}} Column
 * @typedef {{severity: string, known_looser?: boolean, repeat: number | null, seconds: number, mode: Ref | null, explanation: Facts,
 *   probes: Facts, calls: [Facts, Ref | null][], timeline: [number, Ref | null, Ref][], rerun: Ref | null,
 *   portable?: Ref}} Detail
 * @typedef {{path: Ref, content: [shown: Ref, base64: Ref] | null, redacted: boolean}} OwnFile
 * @typedef {{column: number, severity: string, unstable: boolean, unmeasured: boolean, pins_looser?: boolean,
 *   kind?: number, gap?: Ref, setup?: [name: Ref, text: Ref][], files?: OwnFile[], repeats: Detail[]}} Place
 * @typedef {[launch: Ref, before: number, after: number, severity: string, lines: Facts]} Change
 * @typedef {{scenario: Ref, mode: Ref, title: Ref, pinned: boolean, own?: boolean, unconfirmed: boolean, claims: Ref[],
 *   issues: Ref[], entries: Place[], changes?: Change[]}} Row
 * @typedef {{texts: string[], links: Ref[], runs: Head[], compared: number[], columns: Column[], rows: Row[]}} Data
 */

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function byId(id, type) {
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
export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** @type {Data} */
export const data = JSON.parse(byId("data", HTMLScriptElement).text);
const links = new Set(data.links);
/** @type {(ref: Ref) => string} */
export const text = (ref) => data.texts[ref];

/** @type {(row: Row) => string[]} */
export function tags(row) {
  return [...(row.own ? ["own"] : []), ...(row.pinned ? ["pinned"] : []), ...(row.unconfirmed ? ["unconfirmed"] : [])];
}

/** @type {(row: Row, place: Place) => string} */
export function cellId(row, place) {
  return `${text(row.scenario)}@${text(row.mode)}/${text(data.columns[place.column].launch)}`;
}

/** @type {(place: Place) => string} The class of a cell whose pass must not look green. */
export function toneOf(place) {
  if (data.runs[data.columns[place.column].run].fake) return "unreal";
  return place.pins_looser || place.unstable ? "doubtful" : "";
}

/** @type {Map<Row, string>} */
const haystacks = new Map();

/** @type {(row: Row) => string} */
function haystack(row) {
  let found = haystacks.get(row);
  if (found === undefined) {
    const refs = new Set([row.title, ...row.claims, ...row.issues]);
    for (const place of row.entries) {
      for (const [, ref] of place.setup ?? []) refs.add(ref);
      for (const { content } of place.files ?? []) if (content) refs.add(content[0]);
      for (const detail of place.repeats) {
        for (const [, ref] of [...detail.explanation, ...detail.probes, ...detail.calls.flatMap(([facts]) => facts)]) refs.add(ref);
      }
    }
    const ids = row.entries.map((place) => cellId(row, place));
    found = [...new Set(ids), ...tags(row), ...[...refs].map(text)].join("\n").toLowerCase();
    // Settings are JSON, and a rule is also found as it reads without the escapes.
    if (found.includes("\\")) found += `\n${found.replace(/\\(["\\])/g, "$1")}`;
    haystacks.set(row, found);
  }
  return found;
}

/** @type {(search: string, within: () => string) => boolean} Whether the text holds every word. */
export function matches(search, within) {
  return search.toLowerCase().split(/\s+/).every((word) => word === "" || within().includes(word));
}

/** @type {(search: string) => Row[]} The rows with the search as it stands, such as a rule, or else with all its words. */
export function rowsFound(search) {
  const phrase = search.trim().toLowerCase();
  if (phrase === "") return data.rows;
  const exactly = data.rows.filter((row) => haystack(row).includes(phrase));
  return exactly.length > 0 ? exactly : data.rows.filter((row) => matches(search, () => haystack(row)));
}

/** @type {(facts: Facts) => HTMLElement[]} */
export function factList(facts) {
  const items = facts.flatMap(([label, ref]) => {
    /** @type {Node | string} */
    let value = text(ref);
    if (label === "call") value = make("code", {}, value);
    else if (label === "source" && links.has(ref)) value = make("a", { href: value, rel: "noreferrer" }, value);
    return [make("dt", {}, label), make("dd", {}, value)];
  });
  return items.length === 0 ? [] : [make("dl", { className: "facts" }, ...items)];
}
