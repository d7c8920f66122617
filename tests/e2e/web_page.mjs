// Uses the page as a person would: web_page.mjs SCENARIO LINK JSON. Prints what it read as JSON,
// and fails on any console error, outside request or element that a name smuggled in.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { launch, settled } from "./browser.mjs";

const [scenario, link, given] = process.argv.slice(2);
const browser = await launch();
const page = await browser.newPage({ viewport: { width: 1366, height: 768 } });
page.setDefaultTimeout(180_000);
const faults = [];
let own = `${new URL(link).origin}/`;
page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
page.on("pageerror", (error) => faults.push(error.stack));
page.on("request", (request) => {
  if (![own, "data:", "blob:"].some((start) => request.url().startsWith(start)))
    faults.push(request.url());
});

async function after(action) {
  await action;
  await settled(page);
  assert.equal(await page.locator("#injected").count(), 0);
}
// Finding by role works out every element's name, which is slow beside a long table.
const open = (name) => after(page.locator(`[role=tab]:text-is("${name}")`).click());
const press = (key) => after(page.keyboard.press(key));
const state = (name) => new URL(page.url()).searchParams.getAll(name);
const shown = async () => Number(await page.locator(".totals b").getAttribute("data-value"));
const texts = (selector) => page.locator(selector).allTextContents();
const tableValues = () =>
  page.$$eval(".table tbody tr[data-key]", (rows) =>
    rows.map((row) => [
      row.querySelector(".name").textContent,
      ...[...row.querySelectorAll("[data-value]")].map((cell) => Number(cell.dataset.value)),
    ]),
  );

async function search(text) {
  await page.keyboard.press("/");
  await page.keyboard.insertText(text);
  await after(page.waitForURL(/search=/));
}

async function clickFlame(row, options = {}) {
  await after(
    page.locator(".flame-sheet").click({ position: { x: 3, y: row * 19 + 8 }, ...options }),
  );
}

const scenarios = {
  async everyView({ exported }) {
    const read = { total: await shown(), legend: await texts(".flame .legend-item") };
    await search("∇energy");
    read.matched = (await texts(".matched-share"))[0];
    await open("Top");
    await after(page.locator(".top .place").first().click());
    read.source = (await texts(".lines .text")).join("\n");
    assert.ok((await page.locator(".instructions .picked").count()) > 0);
    await page.keyboard.press("/");
    await press("Escape");
    await open("Top");
    read.callers = await texts("[aria-label=Callers] .name");
    read.top = await tableValues();
    await after(page.locator(".sorter", { hasText: "Total" }).click());
    const cums = (await tableValues()).map((row) => row[2]);
    assert.deepEqual(
      cums,
      cums.toSorted((a, b) => b - a),
    );

    await open("Bottom-up");
    read.bottomUp = (await tableValues())[0];
    await open("Call tree");
    const rows = (await tableValues()).length;
    await after(page.locator("[aria-expanded=true] .twisty").first().click());
    assert.ok((await tableValues()).length < rows);
    await open("Call graph");
    assert.ok((await page.locator(".node").count()) >= 15);
    await open("Summary");
    read.command = (await texts(".command"))[0];

    await open("Ranks");
    const map = page.locator(".activity canvas");
    await after(map.click({ position: { x: (await map.boundingBox()).width - 5, y: 30 } }));
    read.rank = { track: state("track"), shown: await shown() };
    assert.match((await texts(".process.chosen .name")).join(), /^rank 3/);
    await after(page.goBack());
    assert.equal(await shown(), read.total);

    await open("Flame graph");
    const { x, y, width } = await page.locator(".track.all canvas").boundingBox();
    await page.mouse.move(x + 0.4 * width, y + 9);
    await page.mouse.down();
    await page.mouse.move(x + 0.9 * width, y + 9);
    await after(page.mouse.up());
    read.span = { time: state("time")[0], shown: await shown() };
    await after(page.locator(".chip button").click());
    await after(page.locator(".process canvas").first().click());
    read.process = { track: state("track")[0], shown: await shown() };
    await after(page.locator(".process .twisty").first().click());
    assert.ok((await page.locator(".track.thread").count()) > 0);
    await after(page.reload());
    assert.equal(await shown(), read.process.shown);
    await after(page.locator(".process .track-name").first().click());
    assert.equal(await shown(), read.total);

    await page.goto("about:blank");
    own = exported;
    await after(page.goto(exported));
    return { ...read, shared: await scenarios.shared({ wanted: "∇energy" }) };
  },

  async controls({ path }) {
    const read = {};
    await clickFlame(2);
    assert.equal(state("zoom").length, 1);
    read.selected = (await texts(".details h2"))[0];
    await press("Escape");
    await clickFlame(2, { button: "right" });
    await after(page.getByRole("menuitem", { name: "Focus" }).click());
    read.focused = await shown();
    writeFileSync(path, `main;${read.selected} 500\nmain;other 1\n`);
    await page.waitForSelector(".totals b[data-value='500']");
    writeFileSync(path, Buffer.from([0x1f, 0x8b, 0, 0, 0]));
    read.notice = await page.locator(".notice:not(:empty)").textContent();
    assert.equal(await shown(), 500);
    await after(page.locator(".chip button").click());
    await page.locator(".flame-scroller").focus();
    for (const key of ["ArrowDown", "ArrowRight", "x"]) await press(key);
    await page.waitForURL(/ignore=/);
    await settled(page);
    read.ignored = { ignore: state("ignore"), shown: await shown() };
    await after(page.goBack());
    for (const key of ["i", "d", "5"]) await press(key);
    read.graph = await texts(".node-name");
    await page.getByRole("button", { name: "Download" }).click();
    const download = page.waitForEvent("download");
    await page.getByRole("menuitem", { name: "pprof" }).click();
    read.download = (await download).suggestedFilename();
    return read;
  },

  async shared({ wanted }) {
    await clickFlame(1);
    await search(wanted);
    const matched = (await texts(".matched-share"))[0];
    await open("Top");
    const top = await tableValues();
    await after(page.locator(".top tbody tr").first().dblclick());
    const source = (await texts(".lines .text")).join("\n");
    const offered = await texts(".source-picker option:checked");
    await open("Summary");
    return { matched, top, source, offered, command: (await texts(".command"))[0] };
  },

  async table() {
    const legend = await texts(".flame .legend-item");
    await open("Top");
    return { legend, top: await tableValues() };
  },
};

try {
  await after(page.goto(link));
  console.log(JSON.stringify(await scenarios[scenario](JSON.parse(given))));
} finally {
  await browser.close();
  if (faults.length) console.error(faults);
}
assert.deepEqual(faults, []);
