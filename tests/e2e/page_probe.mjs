/** Runs in each page before its own scripts, and gives the tests `probe`. */
export function installProbe() {
  // The page's longer timers poll the server or release a download.
  const LONGEST_AWAITED_TIMER = 400;
  const { setTimeout: startTimer, clearTimeout: stopTimer, fetch: request } = window;
  const pending = new Set();
  const faults = [];

  window.setTimeout = (action, delay) => {
    const timer = startTimer(() => {
      pending.delete(timer);
      action();
    }, delay);
    if (delay <= LONGEST_AWAITED_TIMER) pending.add(timer);
    return timer;
  };
  window.clearTimeout = (timer) => {
    pending.delete(timer);
    stopTimer(timer);
  };
  window.fetch = async (url, options) => {
    pending.add(options);
    try {
      const response = await request(url, options);
      await response.clone().arrayBuffer();
      if (!response.ok) faults.push(`${url}: ${await response.clone().text()}`);
      return response;
    } finally {
      pending.delete(options);
    }
  };
  addEventListener("securitypolicyviolation", ({ blockedURI }) => faults.push(blockedURI));
  addEventListener("unhandledrejection", ({ reason }) => faults.push(String(reason)));

  // A canvas has no elements to find, so each keeps a list of the texts on it.
  const { fillText, clearRect } = CanvasRenderingContext2D.prototype;
  Object.assign(CanvasRenderingContext2D.prototype, {
    clearRect(...area) {
      this.canvas.texts = [];
      clearRect.apply(this, area);
    },
    fillText(text, x, y) {
      this.canvas.texts?.push({ text, x, y });
      fillText.call(this, text, x, y);
    },
  });

  const pause = () => new Promise((resolve) => startTimer(resolve, 10));
  const all = (selector, text = "") =>
    [...document.querySelectorAll(selector)].filter(
      (element) => element.getClientRects().length && element.textContent.includes(text),
    );

  /** The middle of an element, if a click there would reach it. */
  function middleOf(element) {
    const { x, y, width, height } = element.getBoundingClientRect();
    const point = [x + width / 2, y + height / 2];
    const owner = element.closest("svg g, button") ?? element;
    return owner.contains(document.elementFromPoint(...point)) ? point : null;
  }

  window.probe = {
    all,
    middleOf,

    async drawn() {
      while (document.body.ariaBusy !== "false") await pause();
    },

    /** Waits until the page has drawn every answer that it asked for. Returns what went wrong. */
    async settled() {
      const isBusy = () => pending.size || document.body?.ariaBusy !== "false";
      do {
        while (isBusy()) await pause();
        // Scrolling and resizing are told of with the next frame.
        await new Promise((resolve) => requestAnimationFrame(() => startTimer(resolve)));
      } while (isBusy());
      if (document.getElementById("injected")) faults.push("a name became an element");
      return faults.splice(0);
    },

    aimAt(selector, text, index) {
      const element = all(selector, text).at(index);
      if (element && !middleOf(element)) element.scrollIntoView({ block: "center" });
      const point = element && middleOf(element);
      if (!point) throw new Error(`cannot click ${selector} ${text}`);
      return point;
    },

    /** The texts of a canvas, each with a point on the screen. */
    painted(selector) {
      return all(selector).flatMap((canvas) => {
        const { left, top } = canvas.getBoundingClientRect();
        return canvas.texts.map(({ text, x, y }) => [text, [left + x + 2, top + y - 3]]);
      });
    },

    /** The colours of a canvas's opaque pixels. */
    solidColours(selector) {
      const [canvas] = all(selector);
      const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
      const solid = [...new Set(new Uint32Array(data.buffer))].filter((abgr) => abgr >>> 24 > 254);
      const hex = (abgr) => [0, 8, 16].map((shift) => (256 | ((abgr >> shift) & 255)).toString(16));
      return solid.map((abgr) => `#${hex(abgr).join("").replace(/.(..)/g, "$1")}`);
    },

    /** Each row's name, then its exact values. */
    rows(selector) {
      return all(selector).map((row) => [
        (row.querySelector(".name") ?? row.querySelector(".gutter"))?.textContent ?? "",
        ...[...row.querySelectorAll("[data-value]")].map((cell) => Number(cell.dataset.value)),
      ]);
    },
  };
}
