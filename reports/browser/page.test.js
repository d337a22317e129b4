// Drives the pages that `examples/pages.rs` writes to out/.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";

import { launch, viewport } from "./chromium.js";

/** @typedef {import("playwright-core").Page} Page */

const browser = await launch();
after(() => browser.close());

/** @type {(name: string) => URL} */
const out = (name) => new URL(`out/${name}`, import.meta.url);
/** @type {(page: Page, name: string) => Promise<unknown>} */
const shoot = (page, name) => page.screenshot({ path: fileURLToPath(out(`${name}.png`)) });
/** @type {(page: Page) => Promise<string[]>} */
const rows = (page) => page.locator("#matrix tbody th code").allTextContents();
/** @type {(page: Page, label: string) => import("playwright-core").Locator} */
const cell = (page, label) => page.locator(`#matrix button[aria-label*="${label}"]`);
/** @type {(page: Page) => Promise<string | undefined>} */
const focused = (page) => page.evaluate(() => document.activeElement?.ariaLabel?.split(",")[0]);

/**
 * A test on one page. It also fails if the page logs an error, breaks its policy or loads anything.
 * @type {(title: string, name: string, body: (page: Page, t: import("node:test").TestContext) => Promise<void>) => void}
 */
function onPage(title, name, body) {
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

const [ASK, REQUEST, START, WRITE] = [
  "rules/ask-beats-hook@auto",
  "hooks/request-allows",
  "modes/start@bypassPermissions",
  "rules/write-outside",
];

onPage("looser rows come first, and every severity has a word and a sign of its own", "one", async (page) => {
  assert.deepEqual(await rows(page), [ASK, REQUEST, START, WRITE]);
  assert.deepEqual(await page.locator("#matrix tbody tr:nth-child(2) td").allTextContents(), ["fixed", "pass", "stricter", "known*"]);
  const signs = await page.locator("#severities button").evaluateAll((all) => all.map((chip) => getComputedStyle(chip, ":before").content));
  assert.equal(new Set(signs).size, 8);
  assert.deepEqual(await page.locator("#matrix .tag").allTextContents(), ["unconfirmed", "pinned", "pinned"]);
});

onPage("filters narrow the rows and columns", "one", async (page) => {
  await page.click("#severities .inconclusive");
  assert.deepEqual(await rows(page), [WRITE]);
  await page.click("#severities .looser");
  assert.deepEqual(await rows(page), [ASK, WRITE]);
  await page.selectOption("#launch", { label: "bg" });
  assert.deepEqual(await rows(page), [ASK]);
  assert.deepEqual(await page.locator("#matrix .launch").allTextContents(), ["bg"]);
  await page.selectOption("#mode", { label: "default" });
  assert.equal(await page.textContent("#count"), "0 of 4 rows match.");
});

onPage("search looks in names, titles, calls, claims, issues and reasons", "one", async (page) => {
  const finds = { "MODES/": [START], "approves hook": [REQUEST], "a.txt": [WRITE], "rules.ask": [ASK], "#12": [REQUEST], "unknown dialog": [WRITE], nowhere: [] };
  for (const [words, expected] of Object.entries(finds)) {
    await page.fill("#search", words);
    assert.deepEqual(await rows(page), expected, words);
  }
});

onPage("runs stand side by side, with their warnings", "several", async (page) => {
  assert.deepEqual(await page.locator("#matrix .run").allTextContents(), ["1.2.30linux x86_64", "1.2.31linux x86_64", "FAKE 1.2.31macos x86_64"]);
  assert.match(await page.innerText(".runs li:last-child"), /FAKE AGENT.*INCOMPLETE: 12 of 20/s);
  await shoot(page, "several");
  await page.selectOption("#launch", { label: "bg" });
  await page.check("#differing");
  assert.deepEqual(await rows(page), []);
  await page.selectOption("#launch", "");
  await page.selectOption("#run", "2");
  assert.equal(await page.locator("#matrix .launch").count(), 4);
  assert.equal((await rows(page)).length, 4);
});

onPage("a click shows a cell's calls, prompt, timeline and rerun", "one", async (page) => {
  await cell(page, "request-allows@default/bg").click();
  const shown = await page.innerText("#cell");
  for (const part of ["Bash(ssh nas true)", "unconfirmed", "unmeasured", "dropped in the background", "0.50 s", "the model made the call", "--launch bg"]) {
    assert.ok(shown.includes(part), part);
  }
  assert.match(await page.innerText("#cell .screen"), /^\| Run this\? {2}> 1\. Yes {3}2\. No {2}\|$/m);
  assert.equal(await page.getAttribute("#cell a", "href"), "https://example.com/docs/hooks#request");
  await page.mouse.click(10, 400);
  assert.ok(await page.isHidden("#cell"));
});

onPage("the keyboard reaches everything", "one", async (page) => {
  await page.focus("#differing");
  const steps = [
    ["Tab", "pass: rules/ask-beats-hook@auto/print"],
    ["ArrowRight", "looser: rules/ask-beats-hook@auto/host"],
    ["ArrowDown", "pass: hooks/request-allows@default/host"],
    ["ArrowDown", "fail: modes/start@bypassPermissions/print"],
    ["ArrowRight", "skipped: modes/start@bypassPermissions/bg"],
    ["Home", "fail: modes/start@bypassPermissions/print"],
    ["ArrowUp", "fixed: hooks/request-allows@default/print"],
  ];
  for (const [key, expected] of steps) {
    await page.keyboard.press(key);
    assert.equal(await focused(page), expected, key);
  }
  assert.equal(await page.locator('#matrix [tabindex="0"]').count(), 1);
  await page.keyboard.press("Enter");
  assert.equal(await page.innerText("#cell-id"), "hooks/request-allows@default/print");
  await page.keyboard.press("Escape");
  assert.equal(await focused(page), "fixed: hooks/request-allows@default/print");
  await page.keyboard.type("/rules/w");
  assert.deepEqual(await rows(page), [WRITE]);
});

onPage("claims show their coverage, and lead to their scenarios", "one", async (page) => {
  assert.match(await page.innerText("#show-claims"), /2 of 3 tested/);
  await page.click("#show-claims");
  assert.deepEqual(await page.locator("#claims td:nth-child(2)").allInnerTexts(), ["looser", "stricter", "not tested"]);
  assert.match(await page.innerText("#claims"), /It needs an account/);
  await shoot(page, "claims");
  await page.fill("#search", "PermissionRequest");
  await page.locator("#claims .jump:visible").click();
  assert.deepEqual(await rows(page), [REQUEST]);
});

onPage("hostile text stays text", "hostile", async (page) => {
  const markup = "</script><script>window.owned=1</script><img src=x onerror=window.owned=1>";
  const cells = await page.locator("#matrix button").all();
  assert.equal(cells.length, 12);
  for (const button of cells) {
    await button.dispatchEvent("click");
    const shown = await page.innerText("#cell");
    assert.ok(shown.includes(markup) && shown.includes("\\u{202e}") && !shown.includes("\u202e"));
    assert.equal(await page.locator("a, img").count(), 0);
    await page.keyboard.press("Escape");
  }
  assert.equal(await page.locator("script").count(), 2);
  assert.equal(await page.evaluate(() => "owned" in window), false);
});

test("the policy refuses a script that the page did not bring", async () => {
  const page = await browser.newPage({ offline: true });
  await page.goto(out("one.html").href);
  await assert.rejects(page.addScriptTag({ content: "window.owned = 1" }));
  assert.equal(await page.evaluate(() => "owned" in window), false);
});

/** @type {(colour: string) => number} The luminance, by WCAG, of `rgb(…)` or `color(srgb …)`. */
function luminance(colour) {
  const channels = (colour.match(/[\d.]+/g) ?? []).map((part) => Number(part) / (colour.startsWith("rgb") ? 255 : 1));
  const [r, g, b] = channels.map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
  return 0.2126 * r + 0.7152 * g + 0.0722 * b;
}

for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
  onPage(`the ${colorScheme} scheme is legible`, "one", async (page) => {
    await page.emulateMedia({ colorScheme });
    const pairs = await page
      .locator("body, #severities button, #matrix .looser, #matrix .stricter")
      .evaluateAll((all) => all.map((one) => [getComputedStyle(one).color, getComputedStyle(one).backgroundColor]));
    assert.equal(luminance(pairs[0][1]) > 0.5, colorScheme === "light");
    for (const pair of pairs) {
      const [dark, light] = pair.map(luminance).sort((a, b) => a - b);
      assert.ok((light + 0.05) / (dark + 0.05) >= 4.5, pair.join(" on "));
    }
    await shoot(page, colorScheme);
    await cell(page, "request-allows@default/pty").click();
    await shoot(page, `${colorScheme}-cell`);
  });
}

onPage("a report with no runs says so", "empty", async (page) => {
  assert.equal(await page.innerText("h1"), "Nothing ran");
  assert.equal(await page.textContent("#count"), "0 of 0 rows match.");
});

onPage("20,000 cells are drawn a batch at a time, and all can be found", "large", async (page, t) => {
  const opened = await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now())))));
  assert.equal(await page.textContent("#count"), "6667 of 6667 rows match, the first 200 shown.");
  assert.equal(await page.locator("#matrix tbody tr:has(.looser)").count(), 200);
  await page.click("#more");
  assert.equal((await rows(page)).length, 400);
  const started = performance.now();
  await page.fill("#search", "outside-1665");
  assert.deepEqual(await rows(page), [`${WRITE}-1665`]);
  t.diagnostic(`opened in ${Math.round(opened)} ms, first search in ${Math.round(performance.now() - started)} ms`);
  await cell(page, "/pty").click();
  assert.match(await page.innerText("#cell"), /step 9 of copy 1665/);
});
