// Starts Chromium for the tests and the benchmark. CHROMIUM names the program.
import { chromium } from "playwright-core";

export function launch() {
  return chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--no-first-run",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
    ],
  });
}

/** Waits until the page has drawn every answer that it asked for. */
export function settled(page) {
  return page.waitForSelector("body[aria-busy=false]");
}
