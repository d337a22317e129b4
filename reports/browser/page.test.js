// The matrix, the claims and one cell.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";

import { ASK, browser, cell, focused, onPage, out, pasted, REQUEST, rows, shoot, START, WRITE } from "./pages.js";

onPage("looser rows come first, and every severity has a word and a sign of its own", "one", async (page) => {
  assert.deepEqual(await rows(page), [ASK, REQUEST, START, WRITE]);
  assert.deepEqual(await page.locator("#matrix tbody tr:nth-child(2) td").allTextContents(), ["fixed", "pass", "stricter", "known▲*"]);
  const signs = await page.locator("#severities button").evaluateAll((all) => all.map((chip) => getComputedStyle(chip, ":before").content));
  assert.equal(new Set(signs).size, 8);
  assert.deepEqual(await page.locator("#matrix .tag").allTextContents(), ["unconfirmed", "pinned", "pinned"]);
});

onPage("filters narrow the rows and columns", "one", async (page) => {
  await page.click("#severities .inconclusive");
  assert.deepEqual(await rows(page), [WRITE]);
  await page.click("#severities .looser");
  await page.click("#severities [value=known-looser]");
  assert.deepEqual(await rows(page), [ASK, REQUEST, WRITE]);
  await page.selectOption("#launch", { label: "bg" });
  assert.deepEqual(await rows(page), [ASK, REQUEST]);
  assert.deepEqual(await page.locator("#matrix .launch").allTextContents(), ["bg"]);
  await page.selectOption("#mode", { label: "bypassPermissions" });
  assert.equal(await page.textContent("#count"), "0 of 4 rows match.");
});

onPage("search looks in names, titles, calls, claims, issues and reasons", "one", async (page) => {
  const finds = { "MODES/": [START], "approves hook": [REQUEST], "a.txt": [WRITE], "rules.ask": [ASK], "whatever a hook allows": [ASK], "can answer a prompt": [REQUEST], "#12": [REQUEST], "unknown dialog": [WRITE], nowhere: [] };
  for (const [words, expected] of Object.entries(finds)) {
    await page.fill("#search", words);
    assert.deepEqual(await rows(page), expected, words);
  }
});

onPage("runs stand side by side, with their warnings", "several", async (page) => {
  assert.deepEqual(await page.locator("#matrix .run").allTextContents(), ["1.2.30linux x86_64, namespaces", "1.2.31linux x86_64, namespaces", "FAKE 1.2.31macos x86_64, namespaces"]);
  assert.match(await page.innerText("h1"), / of 24 cells failed/, "the fake agent is not counted");
  assert.match(await page.innerText(".runs li:last-child"), /FAKE AGENT.*INCOMPLETE: 12 of 20/s);
  await shoot(page, "several");
  await page.selectOption("#launch", { label: "bg" });
  await page.check("#differing");
  assert.deepEqual(await rows(page), []);
  await page.selectOption("#launch", "");
  await page.selectOption("#run", "3");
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
    ["ArrowDown", "not run: modes/start@bypassPermissions/host"],
    ["End", "skipped: modes/start@bypassPermissions/bg"],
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
  await page.click("#show-claims");
  assert.equal(await page.locator("#claims tbody tr:visible").count(), 3);
});

onPage("the first screen says when and how much was measured, and what its words mean", "one", async (page) => {
  const header = await page.innerText("header");
  assert.match(header, /Measured on 2026-03-01\. 4 scenarios gave an answer, in print, host, pty, bg\. That tests 2 of the 3 claims/);
  for (const word of ["known", "pinned", "host", "looser"]) assert.ok((await page.innerText(".words")).includes(word), word);
  assert.ok(await page.evaluate(() => (document.querySelector("#matrix button")?.getBoundingClientRect().bottom ?? Infinity) < innerHeight));
});

onPage("the fake agent tests no claim", "fake", async (page) => {
  assert.match(await page.innerText("h1"), /^FAKE AGENT/);
  assert.match(await page.innerText("#show-claims"), /0 of 3 tested/);
  const colours = await page.locator(".chip:is(.pass, .skipped)").evaluateAll((all) => all.map((chip) => getComputedStyle(chip).color));
  assert.equal(new Set(colours).size, 1, "its passes are not green");
});

onPage("a failed cell shows its set-up beside the promise, and its command can be copied", "one", async (page) => {
  await cell(page, "ask-beats-hook@auto/host").click();
  const [promise, setup] = await page.locator(".beside > div").all();
  assert.match(await promise.innerText(), /An ask rule prompts, whatever a hook allows/);
  assert.match(await setup.innerText(), /user settings.*Bash\(ssh \*\).*hook.*PreToolUse/s);
  assert.equal((await promise.boundingBox())?.y, (await setup.boundingBox())?.y);
  await shoot(page, "cell");
  const line = await page.innerText(".command pre");
  await page.click(".copy");
  await page.getByText("Copied").waitFor();
  await page.keyboard.press("Escape");
  assert.equal(await pasted(page), line);
});

onPage("a link, Back and a reload all keep the place", "several", async (page) => {
  await page.click("#severities .inconclusive");
  await page.selectOption("#launch", "pty");
  await page.locator("#search").pressSequentially("write");
  await cell(page, "/pty, 1.2.31 on linux").click();
  assert.equal(await page.evaluate(() => location.hash), "#search=write&show=inconclusive&launch=pty&cell=rules/write-outside@default/pty&in=2");
  await page.reload();
  assert.match(await page.innerText("#cell"), /write-outside@default\/pty.*1\.2\.31 on linux/s);
  assert.deepEqual([await rows(page), await page.inputValue("#search"), await page.inputValue("#launch")], [[WRITE], "write", "pty"]);

  /** @type {() => Promise<unknown>} */
  const back = () => page.evaluate(() => new Promise((done) => (addEventListener("hashchange", done, { once: true }), history.back())).then(() => true));
  await back();
  assert.ok(await page.isHidden("#cell"));
  await back();
  assert.deepEqual([await page.inputValue("#search"), await page.inputValue("#launch")], ["", "pty"]);

  await page.evaluate(() => (location.hash = "cell=<b>gone&view=nowhere&before=9"));
  await page.getByText("This report has no such cell.").waitFor();
  assert.equal(await page.innerText("#cell-id"), "<b>gone");
});

onPage("two runs are compared by what they saw, as `diff` compares them", "changed", async (page) => {
  await page.click("#show-changes");
  assert.equal(new Set(await page.locator("#before option").allTextContents()).size, 2);
  /** @type {() => Promise<string[]>} */
  const listed = () => page.locator("#changes li").evaluateAll((all) => all.map((item) => `${(item.querySelector(".direction") ?? item.querySelector(".chip"))?.textContent} ${item.querySelector("code")?.textContent}`));
  /** @type {{pairs: {changes: {id: string, direction: string}[], gaps: {id: string}[]}[]}} */
  const { pairs: [{ changes, gaps }] } = JSON.parse(await readFile(out("changed.json"), "utf8"));
  assert.deepEqual(changes.map((change) => change.direction), ["looser", "stricter"]);
  const expected = [...changes.map(({ direction, id }) => `${direction} ${id}`), ...gaps.map(({ id }) => `not compared ${id}`).sort()];
  const shown = await listed();
  assert.deepEqual([...shown.slice(0, 2), ...shown.slice(2).sort()], expected);
  assert.match(await page.innerText("#changes li"), /the call was blocked -> a person was asked/);
  await shoot(page, "changes");

  await page.selectOption("#before", "2");
  await page.selectOption("#after", "1");
  await page.check("#only");
  assert.equal((await listed())[0], `looser ${changes[1].id}`);
  assert.match(await page.innerText("#change-count"), /In all: 1 looser, 1 stricter \(not shown\), 3 not compared, 7 unchanged/);
  await page.locator("#changes a").first().click();
  await page.locator("#cell[open]").waitFor();
  assert.equal(await page.innerText("#cell-id"), changes[1].id);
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

onPage("a report with no runs says so", "empty", async (page) => {
  assert.equal(await page.innerText("h1"), "Nothing ran");
  assert.equal(await page.textContent("#count"), "0 of 0 rows match.");
});

onPage("10,000 cells are drawn a batch at a time, and all can be found", "large", async (page, t) => {
  const opened = await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now())))));
  assert.equal(await page.textContent("#count"), "3333 of 3333 rows match, the first 200 shown.");
  assert.equal(await page.locator("#matrix tbody tr:has(.looser)").count(), 200);
  await page.click("#more");
  assert.equal((await rows(page)).length, 400);
  const started = performance.now();
  await page.fill("#search", "outside-0665");
  assert.deepEqual(await rows(page), [`${WRITE}-0665`]);
  t.diagnostic(`opened in ${Math.round(opened)} ms, first search in ${Math.round(performance.now() - started)} ms`);
  await cell(page, "/pty").click();
  assert.match(await page.innerText("#cell"), /step 9 of copy 665/);
});
