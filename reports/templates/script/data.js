// The page's data, whose shapes are those of src/html/data.rs, and the means to put it on the page.
// Text enters the page only as text nodes.

/**
 * @typedef {number} Ref A place in `Data.texts`.
 * @typedef {[label: string, text: Ref][]} Facts
 * @typedef {{version: Ref, platform: Ref, name: Ref, warnings: Ref[]}} Head
 * @typedef {{run: number, launch: Ref}} Column
 * @typedef {{severity: string, repeat: number | null, seconds: number, mode: Ref | null, explanation: Facts,
 *   probes: Facts, calls: [Facts, Ref | null][], timeline: [number, Ref | null, Ref][], rerun: Ref | null}} Detail
 * @typedef {{column: number, severity: string, unstable: boolean, unmeasured: boolean, pins_looser?: boolean,
 *   known_looser?: boolean, kind?: number, gap?: Ref, setup?: [name: Ref, text: Ref][], repeats: Detail[]}} Place
 * @typedef {[launch: Ref, before: number, after: number, severity: string, lines: Facts]} Change
 * @typedef {{scenario: Ref, mode: Ref, title: Ref, pinned: boolean, unconfirmed: boolean, claims: Ref[],
 *   issues: Ref[], entries: Place[], changes?: Change[]}} Row
 * @typedef {{texts: string[], links: Ref[], runs: Head[], columns: Column[], rows: Row[]}} Data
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
  return [...(row.pinned ? ["pinned"] : []), ...(row.unconfirmed ? ["unconfirmed"] : [])];
}

/** @type {(row: Row, place: Place) => string} */
export function cellId(row, place) {
  return `${text(row.scenario)}@${text(row.mode)}/${text(data.columns[place.column].launch)}`;
}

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

/** @type {(search: string, within: () => string) => boolean} Whether the text holds every word. */
export function matches(search, within) {
  return search.toLowerCase().split(/\s+/).every((word) => word === "" || within().includes(word));
}

/** @type {(row: Row, search: string) => boolean} */
export const isFound = (row, search) => matches(search, () => haystack(row));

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
