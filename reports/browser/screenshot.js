// Usage: node screenshot.js PAGE.html OUT.png
import { pathToFileURL } from "node:url";

import { launch, viewport } from "./browsers.js";

const [file, path] = process.argv.slice(2);
const browser = await launch();
try {
  const page = await browser.newPage({ viewport: { ...viewport, width: 1440 } });
  await page.goto(pathToFileURL(file).href);
  await page.locator("h1").waitFor();
  await page.screenshot({ path });
} finally {
  await browser.close();
}
