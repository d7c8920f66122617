// Builds elements. Strings only ever become text nodes, so no name in a profile can be markup.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => void)>} Props */

/** @param {Element} element @param {Props} props @param {Child[]} children */
function fill(element, props, children) {
  for (const [name, value] of Object.entries(props)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value !== undefined && value !== false) element.setAttribute(name, String(value));
  }
  for (const child of children) if (child) element.append(child);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Props} props @param {Child[]} children
 */
export function h(tag, props = {}, ...children) {
  const element = document.createElement(tag);
  fill(element, props, children);
  return element;
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag @param {Props} props @param {Child[]} children
 */
export function svg(tag, props = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  fill(element, props, children);
  return element;
}

/** @param {Element} element @param {Child[]} children */
export function setChildren(element, ...children) {
  element.replaceChildren();
  fill(element, {}, children);
}

/**
 * The content security policy forbids style attributes, but not this.
 * @template {HTMLElement | SVGElement} Styled
 * @param {Styled} element @param {Record<string, string | number>} style
 */
export function styled(element, style) {
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, String(value));
  return element;
}

const ICONS = {
  search: "M7 12A5 5 0 1 0 7 2a5 5 0 0 0 0 10zM11 11l3.5 3.5",
  download: "M8 2v8M4.5 7 8 10.5 11.5 7M2.5 13.5h11",
  theme: "M13.5 9.5A5.8 5.8 0 0 1 6.5 2.5a5.8 5.8 0 1 0 7 7z",
  keys: "M1.5 4h13v8.5h-13zM4 6.8h1M7.5 6.8h1M11 6.8h1M5 10h6",
  panel: "M2 3h12v10H2zM10 3v10",
  timeline: "M2 3h12v10H2zM2 7h12",
  close: "M4.5 4.5l7 7M11.5 4.5l-7 7",
  chevron: "M6 4l4 4-4 4",
  finding: "M6 14h4M5.5 11.5h5c0-2 2-2.500 2-5a4.500 4.500 0 0 0-9 0c0 2.500 2 3 2 5z",
  warning: "M8 2 14.5 13.5h-13zM8 6.5v3.2M8 11.5v.3",
};

/** @param {keyof typeof ICONS} name */
export function icon(name) {
  const props = { class: `icon ${name}-icon`, viewBox: "0 0 16 16", "aria-hidden": "true" };
  return svg("svg", props, svg("path", { d: ICONS[name] }));
}

/** @param {string} label @param {(event: MouseEvent) => void} onclick @param {Props} props */
export function button(label, onclick, props = {}) {
  return h("button", { type: "button", class: "button", onclick, ...props }, label);
}

/** @param {keyof typeof ICONS} name @param {string} title @param {(event: MouseEvent) => void} onclick */
export function iconButton(name, title, onclick) {
  const props = { type: "button", class: "icon-button", title, "aria-label": title, onclick };
  return h("button", props, icon(name));
}

/**
 * @param {string} label
 * @param {[string, string][]} choices each one's value and text
 * @param {string} chosen
 * @param {(value: string) => void} choose
 */
export function picker(label, choices, chosen, choose) {
  const options = choices.map(([value, text]) =>
    h("option", { value, selected: value === chosen }, text),
  );
  const select = h("select", { "aria-label": label }, ...options);
  select.addEventListener("change", () => choose(select.value));
  return h("label", { class: "picker" }, h("span", {}, label), select);
}

/** @param {string} title @param {Child[]} content */
export function card(title, ...content) {
  return h("section", { class: "card", "aria-label": title }, h("h3", {}, title), ...content);
}

/** @param {string} title @param {Child[]} details */
export function emptyState(title, ...details) {
  return h("div", { class: "empty" }, h("h2", {}, title), h("p", {}, ...details));
}

/**
 * Sizes a canvas for the screen's density and clears it.
 * @param {HTMLCanvasElement} canvas @param {number} width @param {number} height
 */
export function clearCanvas(canvas, width, height) {
  const [across, down] = [width, height].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== across || canvas.height !== down) {
    Object.assign(canvas, { width: across, height: down });
    styled(canvas, { width: `${width}px`, height: `${height}px` });
  }
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  return context;
}

/**
 * Shortens text to fit, in the context's current font.
 * @param {CanvasRenderingContext2D} context @param {string} text @param {number} room
 */
export function fitText(context, text, room) {
  const width = context.measureText(text).width;
  if (width <= room) return text;
  const letters = [...text];
  // A name that starts with a path differs from others at its end, and so does one with a line.
  const isPath = /^[\w.-]*\/\w/.test(text);
  const line = /:\d+$/.exec(text)?.[0].length ?? 0;
  for (let kept = Math.floor(((room - 11) / width) * letters.length); kept >= 2; kept--) {
    const tail = isPath ? kept : line < kept ? line : 0;
    const ends = [letters.slice(0, kept - tail), letters.slice(letters.length - tail)];
    const short = ends.map((end) => end.join("")).join("…");
    if (context.measureText(short).width <= room + 3) return short;
  }
  return "";
}

/** @param {() => void} action @param {number} milliseconds */
export function debounced(action, milliseconds) {
  let timer = 0;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds);
  };
}

/** @param {number} value @param {number} least @param {number} most */
export function clamp(value, least, most) {
  return Math.max(least, Math.min(most, value));
}
