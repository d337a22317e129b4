// Remembers how far the reader had come in each view, so that Back, Forward and a reload return there.

import { byId } from "./data.js";
import { matrixPosition, restoreMatrix } from "./matrix.js";

/** @typedef {{page: number, top: number, left: number, rows: number, focus: [number, number] | null}} Position */

const STORE = `permatrix ${location.pathname}`;
const sheet = byId("sheet", HTMLDivElement);

/** @type {Map<string, Position>} By what the view was drawn from. */
let positions = new Map();
try {
  positions = new Map(JSON.parse(sessionStorage.getItem(STORE) ?? "[]"));
} catch {
  // A page in a sandboxed frame has no storage.
}

// The browser would scroll before the view is drawn, and knows nothing of the matrix's own box.
history.scrollRestoration = "manual";

/** @type {(view: string) => void} */
export function remember(view) {
  positions.set(view, { page: scrollY, top: sheet.scrollTop, left: sheet.scrollLeft, ...matrixPosition() });
}

/** @type {(view: string, isReturn: boolean) => void} A click on a view's name leaves that name where it is on the screen. */
export function restore(view, isReturn) {
  const position = positions.get(view);
  if (!position) return;
  if (sheet.checkVisibility()) restoreMatrix(position);
  sheet.scrollTo(position.left, position.top);
  if (isReturn) scrollTo(0, position.page);
}

/** @type {() => void} */
export function keepForReload() {
  try {
    sessionStorage.setItem(STORE, JSON.stringify([...positions]));
  } catch {
    // As above.
  }
}
