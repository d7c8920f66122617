// Times both web UIs for bench_web.py: web_speed.mjs AUGER PPROF PROFILE. Prints milliseconds as
// JSON.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { launch } from "../tests/e2e/browser.mjs";

const PPROF_PATIENCE = Number(process.env.PPROF_SECONDS ?? 60) * 1000;
const [auger, pprof, profile] = process.argv.slice(2);
const browser = await launch(process.env.CHROMIUM, {
  defaultViewport: { width: 1366, height: 768 },
});
const newPage = () => browser.newPage();
const settled = (page) => page.waitForSelector("body[aria-busy=false]");
const quantile = (values, share) =>
  values.toSorted((a, b) => a - b)[Math.floor(share * values.length)];

/** Runs in the page: the time from a change of filter until the flame graph has been drawn. */
async function timeFilter(filter) {
  const { set } = await import("./state.js");
  const drawn = new Promise((resolve) =>
    new MutationObserver(resolve).observe(document.querySelector(".flame"), {
      attributeFilter: ["data-nodes"],
    }),
  );
  const started = performance.now();
  set({ focus: "", hide: "", ...filter });
  await drawn;
  return performance.now() - started;
}

/** Runs in the page: the time to handle a mouse event, lay the page out and issue the drawing. */
function timeEvent([type, x, y]) {
  const sheet = document.querySelector(".flame-sheet");
  const { left, top } = sheet.getBoundingClientRect();
  const started = performance.now();
  sheet.dispatchEvent(new MouseEvent(type, { clientX: left + x, clientY: top + y }));
  sheet.getBoundingClientRect();
  return performance.now() - started;
}

async function timeInteraction(page) {
  const [hovers, zooms, filters] = [[], [], {}];
  for (let i = 0; i < 100; i++)
    hovers.push(await page.evaluate(timeEvent, ["mousemove", i * 10, (i % 8) * 19 + 9]));
  for (let i = 0; i < 40; i++) {
    // In to a frame that all stacks share, or to one of those below it, and out again.
    const row = i % 2 ? 0 : 3 + (i % 6);
    zooms.push(await page.evaluate(timeEvent, ["click", i * 25, row * 19 + 9]));
    await settled(page);
  }
  for (const [name, pattern] of [
    ["focus", "1"],
    ["focus", "123$"],
    ["hide", "7"],
  ]) {
    const times = [];
    // Each round spells the filter anew, so that no answer comes from a cache.
    for (let round = 0; round < 3; round++) {
      times.push(await page.evaluate(timeFilter, { [name]: pattern + "(?:)".repeat(round) }));
      await settled(page);
    }
    filters[`--${name} ${pattern}`] = quantile(times, 0.5);
  }
  return { hover: quantile(hovers, 0.95), zoom: quantile(zooms, 0.95), filters };
}

async function timeAuger() {
  const page = await newPage();
  const response = page.waitForResponse((answer) => answer.url().includes("api/flame"));
  const started = performance.now();
  const server = spawn(auger, ["web", "--no-open", "--port", "0", "--exit-with-stdin", profile]);
  const [link] = await once(server.stdout, "data");
  const loaded = performance.now() - started;
  await page.goto(String(link).trim(), { waitUntil: [] });
  await page.waitForSelector(".flame[data-nodes]");
  const first = performance.now() - started;
  await settled(page);
  const figures = {
    first,
    loaded,
    bytes: (await (await response).buffer()).length,
    ...(await timeInteraction(page)),
  };
  await page.close();
  server.stdin.end();
  return figures;
}

async function freePort() {
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const { port } = listener.address();
  await once(listener.close(), "close");
  return port;
}

async function listens(port) {
  const socket = connect(port, "127.0.0.1");
  try {
    await once(socket, "connect");
    return true;
  } catch {
    return false;
  } finally {
    socket.destroy();
  }
}

async function timePprof() {
  const port = await freePort();
  const address = `127.0.0.1:${port}`;
  const page = await newPage();
  page.setDefaultTimeout(0);
  const started = performance.now();
  const server = spawn(pprof, [`-http=${address}`, "-no_browser", "-symbolize=none", profile]);
  async function draw() {
    let said = "";
    while (!/http:\S+\n/.test(said)) said += (await once(server.stderr, "data"))[0];
    while (!server.killed && !(await listens(port))) await sleep(10); // it prints the link first
    await page.goto(`http://${address}/ui/flamegraph`, { waitUntil: [] });
    await page.waitForFunction(() => document.querySelector(".boxbg"));
    return "drawn";
  }
  try {
    const pprofOutcome = await Promise.race([
      draw().catch((error) => `not drawn: ${error.message.split("\n")[0]}`),
      sleep(PPROF_PATIENCE, "still not drawn", { ref: false }),
    ]);
    return { pprofFirst: performance.now() - started, pprofOutcome };
  } finally {
    server.kill();
  }
}

try {
  console.log(JSON.stringify({ ...(await timeAuger()), ...(await timePprof()) }));
} finally {
  await browser.close();
}
