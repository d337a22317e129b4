// The page of `check` is whole without this. It adds the buttons that copy, and opens the section that a link leads to.

import { copyButton } from "./copy.js";

for (const shown of document.querySelectorAll("pre")) shown.after(copyButton(shown));

/** @type {(hash: string) => void} */
function unfold(hash) {
  const section = document.getElementById(hash.slice(1));
  if (section instanceof HTMLDetailsElement) section.open = true;
}

for (const link of document.querySelectorAll("a")) link.addEventListener("click", () => unfold(link.hash));
unfold(location.hash);
