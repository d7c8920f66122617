// Opens exports in Chromium, and prints what it saw as JSON.
// Arguments: Chromium, a flame graph, speedscope's page, a speedscope file.
import { pathToFileURL } from "node:url";
import { launch } from "./browser.mjs";

const [program, flameGraph, speedscope, profile] = process.argv.slice(2);
const browser = await launch(program, { defaultViewport: { width: 1000, height: 600 } });
const [page] = await browser.pages();
page.setDefaultTimeout(120_000);
const problems = [];
page.on("pageerror", (error) => problems.push(error.message));
page.on("dialog", (dialog) => {
  problems.push(dialog.message());
  return dialog.dismiss();
});

const boxOf = (name) =>
  page.evaluateHandle(
    (text) =>
      [...document.querySelectorAll(".frame")]
        .find((frame) => frame.textContent.includes(text))
        .querySelector("rect"),
    name,
  );
const widthOf = async (name) => (await (await boxOf(name)).boundingBox()).width;

try {
  await page.goto(pathToFileURL(flameGraph).href);
  const widths = [await widthOf("alert")];
  await (await boxOf("io: 40")).click();
  widths.push(await widthOf("alert"));

  await page.goto(pathToFileURL(speedscope).href);
  await (await page.waitForSelector("input[type=file]")).uploadFile(profile);
  await page.locator("::-p-text(Sandwich)").click();
  await page.waitForSelector("::-p-text(solve)");
  // biome-ignore lint/performance/useDomNodeTextContent: it keeps the cells apart
  const table = await page.evaluate(() => document.body.innerText);
  console.log(JSON.stringify({ problems, widths, table }));
} finally {
  await browser.close();
}
