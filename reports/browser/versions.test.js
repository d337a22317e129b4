// A report on two versions, and one on a scenario that is not built in.
import assert from "node:assert/strict";

import { ASK, cell, focused, onPage, REQUEST, rows, shoot } from "./pages.js";

/** @type {(page: import("playwright-core").Page) => Promise<string[]>} */
const chips = (page) => page.locator("#severities button").allInnerTexts();

onPage("a chip counts what the headline counts, and a known difference has its own", "one", async (page) => {
  assert.match(await page.innerText("h1"), /, 2 looser than expected; 1 known difference \(1 looser\)$/);
  const all = await chips(page);
  for (const chip of ["looser 2", "known 1", "known, and looser 1"]) assert.ok(all.includes(chip), all.join());
  await page.click("#severities [value=known-looser]");
  assert.deepEqual(await rows(page), [REQUEST]);
});

onPage("the chips follow the version, the launch and the search", "versions", async (page) => {
  const looser = async () => (await chips(page))[0];
  assert.equal(await looser(), "looser 2");
  await page.selectOption("#run", "1");
  assert.equal(await looser(), "looser 0");
  await page.selectOption("#run", "2");
  assert.equal(await looser(), "looser 2");
  await page.selectOption("#launch", "host");
  assert.equal(await looser(), "looser 1");
  await page.fill("#search", "request-allows");
  assert.equal(await looser(), "looser 0");
});

onPage("the newest version has a headline of its own, in whatever order the runs came", "versions", async (page) => {
  assert.match(await page.innerText(".newest"), /^1\.2\.100, the newest version here: \d of \d+ cells failed;/);
});

onPage("the claims tell a fix from a regression", "versions", async (page) => {
  await page.click("#show-claims");
  assert.deepEqual(await page.locator("#claims .trend").allInnerTexts(), ["regression by 1.2.100", "fixed by 1.2.100"]);
  assert.match(await page.locator("#claims tr", { hasText: "fixed by" }).innerText(), /rules\.ask.*1\.2\.30\s+looser\s+1\.2\.100\s+pass/s);
  await shoot(page, "versions-claims");
});

onPage("the comparison goes from the older version to the newer, and tells a fix from a regression", "versions", async (page) => {
  await page.click("#show-changes");
  assert.deepEqual([await page.inputValue("#before"), await page.inputValue("#after")], ["2", "1"]);
  /** @type {(heading: string) => Promise<string[]>} */
  const under = (heading) => page.locator("#changes section", { hasText: heading }).locator(".subject").allInnerTexts();
  assert.deepEqual(await under("Regressions"), ["hooks/request-allows@default/host"]);
  assert.deepEqual(await under("Fixes"), [`${ASK}/host`, `${ASK}/bg`]);
  assert.match(await page.innerText("#change-count"), /^1 regression and 2 fixes\..*still not as expected/);
  await shoot(page, "versions-changes");
});

onPage("two versions in five launches fit 1280 pixels, with their words", "versions", async (page) => {
  assert.equal(await page.locator("#matrix .launch").count(), 10);
  assert.match(await page.innerText(".words"), /sdk as the Agent SDK/);
  const fits = () => page.locator("#sheet").evaluate((sheet) => sheet.scrollWidth <= sheet.clientWidth);
  assert.ok((await fits()) && (await cell(page, "inconclusive").last().locator(".word").isVisible()));
  await shoot(page, "versions");
  await page.setViewportSize({ width: 900, height: 860 });
  await page.locator("#matrix.dense").waitFor();
  assert.ok(await fits());
});

onPage("search finds the text of a rule, also from the claims", "one", async (page) => {
  await page.fill("#search", 'Bash(echo "a b")');
  assert.deepEqual(await rows(page), [ASK]);
  await page.click("#show-claims");
  assert.deepEqual(await page.locator("#claims tbody tr:visible th code").allInnerTexts(), ["rules.ask"]);
});

onPage("arrow keys keep to their column across a cell that was not run", "one", async (page) => {
  await cell(page, "request-allows@default/host").focus();
  await page.keyboard.press("ArrowDown");
  assert.equal(await focused(page), "not run: modes/start@bypassPermissions/host");
  await page.keyboard.press("ArrowDown");
  assert.match((await focused(page)) ?? "", /write-outside@default\/host$/);
});

onPage("Back and a reload return to the row that was in view", "large", async (page) => {
  await page.click("#more");
  const position = () => page.evaluate(() => [scrollY, document.getElementById("sheet")?.scrollTop]);
  await page.evaluate(() => (scrollTo(0, 300), document.getElementById("sheet")?.scrollTo(0, 15000)));
  assert.deepEqual(await position(), [300, 15000]);
  for (const leave of ["#show-claims", "#severities .inconclusive"]) {
    await page.dispatchEvent(leave, "click");
    await page.evaluate(() => new Promise((done) => (addEventListener("hashchange", done, { once: true }), history.back())).then(() => true));
    assert.deepEqual(await position(), [300, 15000], leave);
  }
  await page.reload();
  assert.deepEqual(await position(), [300, 15000]);
});

onPage("the page holds a scenario that is not built in, without secrets, and says what it lacks", "own", async (page) => {
  assert.deepEqual(await page.locator("#matrix .tag").allInnerTexts(), ["own", "pinned"]);
  assert.doesNotMatch(await page.innerText("header"), /seen to do|documentation promises/);
  assert.match(await page.innerText(".words"), /pinned\s*The expectation cites no claim\. It is that of the scenario's author/);
  await page.click("#matrix button");
  assert.match(await page.innerText("#cell .command pre"), /^permatrix run \.\/guard\.toml --agent fake /);
  const links = await page.locator("#cell a[download]").evaluateAll((all) => all.map((link) => [link.textContent, link.getAttribute("href") ?? ""]));
  const saved = Object.fromEntries(links.map(([name, href]) => [name, atob(href.split(",")[1])]));
  assert.equal(saved["Save as hooks/guard.sh"], "#!/bin/sh\n\texit 1\n");
  assert.match(saved["Save as guard.toml"], /^title = "My script refuses"\n.*API_TOKEN = "\[/s);
  assert.match((await page.locator("#cell .warning").allInnerTexts()).join(), /are hidden in this file.*does not hold: data\.txt/);
  assert.doesNotMatch((await page.content()) + Object.values(saved), /private-/);
  await shoot(page, "own");
  // Firefox cannot be asked what it saved.
  if (process.env.BROWSER === "firefox") return;
  const [download] = await Promise.all([page.waitForEvent("download"), page.click("#cell a[download]")]);
  assert.equal(download.suggestedFilename(), "guard.toml");
});
