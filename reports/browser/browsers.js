// playwright-core stays below 1.65, which sends a command that Firefox ESR 153 does not know.
import { chromium, firefox } from "playwright-core";

/** @type {() => Promise<import("playwright-core").Browser>} Starts the browser that `run` found and named in `BROWSER`. */
export function launch() {
  return process.env.BROWSER === "firefox"
    ? firefox.launch({ channel: "moz-firefox", executablePath: process.env.FIREFOX })
    : chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-gpu", "--disable-quic"] });
}

export const viewport = { width: 1280, height: 860 };
