// Opens the pages that `examples/pages.rs` and `projects.js` write to out/.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";

import { launch, viewport } from "./browsers.js";

/** @typedef {import("playwright-core").Page} Page */

export const browser = await launch();
after(() => browser.close());

/** @type {(name: string) => URL} */
export const out = (name) => new URL(`out/${name}`, import.meta.url);
/** @type {(page: Page, name: string) => Promise<unknown>} In Firefox, a screenshot adds a style that the page's policy refuses. */
export const shoot = async (page, name) => process.env.BROWSER === "firefox" || page.screenshot({ path: fileURLToPath(out(`${name}.png`)) });
/** @type {(page: Page) => Promise<string[]>} */
export const rows = (page) => page.locator("#matrix tbody th code").allTextContents();
/** @type {(page: Page, label: string) => import("playwright-core").Locator} */
export const cell = (page, label) => page.locator(`#matrix button[aria-label*="${label}"]`);
/** @type {(page: Page) => Promise<string | undefined>} */
export const focused = (page) => page.evaluate(() => document.activeElement?.ariaLabel?.split(",")[0]);

/** @type {(page: Page) => Promise<string>} What is in the clipboard. */
export async function pasted(page) {
  await page.evaluate(() => document.body.appendChild(document.createElement("textarea")).focus());
  await page.keyboard.press("Control+V");
  return page.inputValue("textarea");
}

/**
 * A test on one page. It also fails if the page logs an error, breaks its policy or loads anything.
 * @type {(title: string, name: string, body: (page: Page, t: import("node:test").TestContext) => Promise<void>) => void}
 */
export function onPage(title, name, body) {
  test(title, async (t) => {
    const page = await browser.newPage({ viewport, offline: true });
    t.after(() => page.close());
    const url = out(`${name}.html`).href;
    /** @type {string[]} */
    const trouble = [];
    page.on("pageerror", (error) => trouble.push(error.message));
    page.on("console", (message) => trouble.push(message.text()));
    page.on("request", (request) => request.url() === url || trouble.push(request.url()));
    await page.goto(url);
    await body(page, t);
    assert.deepEqual(trouble, []);
  });
}

export const [ASK, REQUEST, START, WRITE] = [
  "rules/ask-beats-hook@auto",
  "hooks/request-allows",
  "modes/start@bypassPermissions",
  "rules/write-outside",
];
