// Opens exports in Chromium, and prints what it saw as JSON.
// Arguments: Chromium, a flame graph, speedscope's page, a speedscope file.
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const [executablePath, flameGraph, speedscope, profile] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath });
const page = await browser.newPage({ viewport: { width: 1000, height: 600 }, offline: true });
page.setDefaultTimeout(120_000);
const problems = [];
page.on("pageerror", (error) => problems.push(error.message));
page.on("dialog", (dialog) => {
  problems.push(dialog.message());
  return dialog.dismiss();
});

await page.goto(pathToFileURL(flameGraph).href);
const boxOf = (name) => page.locator(".frame", { hasText: name }).locator("rect");
const widths = [(await boxOf("alert").boundingBox()).width];
await boxOf("io: 40").click();
widths.push((await boxOf("alert").boundingBox()).width);

await page.goto(pathToFileURL(speedscope).href);
await page.setInputFiles("input[type=file]", profile);
await page.getByText("Sandwich").click();
await page.getByText("solve").waitFor();
const table = await page.innerText("body");

console.log(JSON.stringify({ problems, widths, table }));
await browser.close();
