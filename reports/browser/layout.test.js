// Every page on a phone, on paper, under the keyboard and under an accessibility scan.
import assert from "node:assert/strict";

import axe from "axe-core";

import { cell, onPage, rows, shoot } from "./pages.js";

/** Each page, and each view of the report. */
const VIEWS = [
  ["several", ""],
  ["several", "view=claims"],
  ["changed", "view=changes"],
  ["one", "cell=rules/ask-beats-hook@auto/host"],
  ["versions", "view=claims"],
  ["check", ""],
  ["check-command", ""],
  ["check-upgrade", ""],
  ["history", ""],
];

/** @type {(page: import("playwright-core").Page, place: string) => Promise<void>} */
async function visit(page, place) {
  await page.evaluate((hash) => {
    history.replaceState(null, "", `#${hash}`);
    dispatchEvent(new HashChangeEvent("hashchange"));
    for (const folded of document.querySelectorAll("details")) folded.open = true;
  }, place);
}

for (const [name, place] of VIEWS) {
  onPage(`${name}#${place} passes the accessibility scan, light and dark`, name, async (page) => {
    await visit(page, place);
    await page.evaluate(axe.source);
    // The scan does not know that a modal dialog lies above all else, and would take its text for covered.
    await page.evaluate(() => document.querySelector("dialog")?.style.setProperty("z-index", "3"));
    for (const scheme of ["light", "dark"]) {
      const { violations, passes } = await page.evaluate((colours) => {
        document.documentElement.style.colorScheme = colours;
        return /** @type {typeof axe} */ (Reflect.get(window, "axe")).run({ preload: false });
      }, scheme);
      assert.deepEqual(violations.map(({ id, nodes }) => `${scheme}: ${id}: ${nodes[0].html} ${nodes[0].failureSummary}`), []);
      assert.ok(passes.some(({ id }) => id === "color-contrast"));
    }
  });

  onPage(`${name}#${place} fits a phone`, name, async (page) => {
    await page.setViewportSize({ width: 360, height: 740 });
    await visit(page, place);
    const wide = await page.locator("html, dialog[open], .sheet.whole table").evaluateAll((all) => all.filter((one) => one.scrollWidth > 360).map((one) => one.tagName));
    assert.deepEqual(wide, []);
    await shoot(page, `phone-${name}-${place.slice(0, 12).replace(/\W/g, "")}`);
  });
}

onPage("a phone shows all five launches without scrolling sideways", "versions", async (page) => {
  await page.selectOption("#run", "1");
  await page.setViewportSize({ width: 360, height: 740 });
  assert.ok(await page.locator("#sheet").evaluate((sheet) => sheet.scrollWidth <= sheet.clientWidth));
});

onPage("the cell that has the focus is never under the names or the header", "wide", async (page) => {
  await page.setViewportSize({ width: 900, height: 400 });
  await cell(page, "ask-beats-hook-0000@auto/print").first().focus();
  assert.ok(await page.locator("#sheet").evaluate((sheet) => sheet.scrollWidth > sheet.clientWidth && sheet.scrollHeight > sheet.clientHeight));
  for (const key of ["End", ...Array(15).fill("ArrowLeft"), ...Array(8).fill("ArrowDown"), ...Array(8).fill("ArrowUp"), "End", "Home"]) {
    await page.keyboard.press(key);
    const isInSight = await page.evaluate(() => {
      const { left, top } = document.activeElement?.getBoundingClientRect() ?? new DOMRect();
      return document.activeElement?.tagName === "BUTTON" && document.activeElement.contains(document.elementFromPoint(left + 4, top + 4));
    });
    assert.ok(isInSight, key);
  }
});

onPage("printing draws every row, and no box cuts them off", "wide", async (page) => {
  assert.ok((await rows(page)).length < 80);
  await page.evaluate(() => dispatchEvent(new Event("beforeprint")));
  assert.equal((await rows(page)).length, 80);
  // Firefox cannot be told to lay a page out for paper, so the rules for it are applied to the screen.
  await page.evaluate(() => {
    for (const rule of document.styleSheets[0].cssRules) {
      if (rule instanceof CSSMediaRule && rule.media.mediaText === "print") rule.media.mediaText = "all";
    }
  });
  await page.setViewportSize({ width: 720, height: 900 });
  assert.ok(await page.locator("#sheet").evaluate((sheet) => sheet.scrollHeight <= sheet.clientHeight && sheet.scrollWidth <= sheet.clientWidth));
});
