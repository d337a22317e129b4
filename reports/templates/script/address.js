// Keeps the reader's place in the address, so that a link, Back and a reload all return to it.

const KEYS = /** @type {const} */ ([
  "view", "search", "show", "run", "launch", "mode", "differing", "scenario", "before", "after", "only", "cell", "in",
  "from", "to", "notice", "all", "cause",
]);

/** @typedef {Record<typeof KEYS[number], string>} Address An empty value is the default. Runs count from 1. */

/** @type {() => Address} */
export function address() {
  const given = new URLSearchParams(location.hash.slice(1));
  return /** @type {Address} */ (Object.fromEntries(KEYS.map((key) => [key, given.get(key) ?? ""])));
}

/** @type {(changes: Partial<Address>) => string} The link to the present place, with these changes. */
export function linkTo(changes) {
  const given = Object.entries({ ...address(), ...changes }).filter(([, value]) => value !== "");
  return `#${new URLSearchParams(given).toString().replace(/%2F/g, "/").replace(/%40/g, "@")}`;
}

/** @type {(changes: Partial<Address>, replaces?: boolean) => void} */
export function go(changes, replaces = false) {
  history[replaces ? "replaceState" : "pushState"](null, "", linkTo(changes));
  dispatchEvent(new HashChangeEvent("hashchange"));
}
