// The hands and eyes of web_page.py: web_page.mjs BROWSER DOWNLOADS. Each line of its input is a
// verb with arguments, as JSON. It answers with the result and the page's faults since the last.
import { createInterface } from "node:readline";
import { launch } from "./browser.mjs";
import { installProbe } from "./page_probe.mjs";

const [program, downloadPath] = process.argv.slice(2);
const browser = await launch(program, {
  networkEnabled: false,
  downloadBehavior: { policy: "allow", downloadPath },
});
const [page] = await browser.pages();
await page.setViewport({ width: 1280, height: 720 });
page.setDefaultTimeout(120_000);
await page.evaluateOnNewDocument(installProbe);
const faults = [];
page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
page.on("pageerror", (error) => faults.push(String(error.stack ?? error)));

async function holding(keys, action) {
  for (const key of keys) await page.keyboard.down(key);
  await action();
  for (const key of keys) await page.keyboard.up(key);
}

const actions = {
  async load(link) {
    // A link that differs only in its fragment would load nothing.
    if (link.startsWith("file:")) await page.goto("about:blank");
    await page.goto(link);
  },
  click: ([x, y], { keys = [], ...options }) =>
    holding(keys, () => page.mouse.click(x, y, options)),
  // The page has redrawn by the time of the second click, as it has for a person.
  // Firefox counts clicks within one command and by the clock, so it needs a quiet machine.
  async "double-click"([x, y]) {
    if (program.includes("firefox")) return page.mouse.click(x, y, { count: 2 });
    await page.mouse.move(x, y);
    for (const clickCount of [1, 2]) {
      await page.mouse.down({ clickCount });
      await page.mouse.up({ clickCount });
      await page.evaluate("probe.drawn()");
    }
  },
  hover: ([x, y]) => page.mouse.move(x, y),
  async drag(from, to, steps) {
    await page.mouse.move(...from);
    await page.mouse.down();
    await page.mouse.move(...to, { steps });
    await page.mouse.up();
  },
  press: (key) => page.keyboard.press(key),
  type: (text) => page.evaluate((whole) => document.execCommand("insertText", false, whole), text),
  run: (script) => page.evaluate(script),
};

const questions = {
  read: (script) => page.evaluate(script),
  screenshot: async (path) => (await page.screenshot({ path })).length,
  leave: () => page.goto("about:blank").then(() => null),
};

async function obey([verb, ...given]) {
  if (verb in questions) return questions[verb](...given);
  await actions[verb](...given);
  faults.push(...(await page.evaluate("probe.settled()")));
}

try {
  for await (const line of createInterface({ input: process.stdin })) {
    const value = await obey(JSON.parse(line)).catch((error) => faults.push(error.message));
    console.log(JSON.stringify({ value: value ?? null, faults: faults.splice(0) }));
  }
} finally {
  await browser.close();
}
