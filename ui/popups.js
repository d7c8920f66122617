// The tooltip and the menu. There is one of each.

import { clamp, h, setChildren, styled } from "./dom.js";

/** @import {Child} from "./dom.js" */
/** @typedef {{clientX: number, clientY: number}} Point */
/** @typedef {{label: string, key?: string, run: () => void}} MenuItem */

const tooltip = h("div", { class: "tooltip", role: "tooltip", hidden: true });
const menu = h("div", { class: "menu", role: "menu", hidden: true });
document.body.append(tooltip, menu);
/** @type {Element | null} */
let focusBeforeMenu = null;

/** @param {HTMLElement} popup @param {Point} at @param {number} gap */
function show(popup, { clientX, clientY }, gap) {
  popup.hidden = false;
  const { offsetWidth: width, offsetHeight: height } = popup;
  const x = clamp(clientX + gap, 4, innerWidth - width - 8);
  const y = clientY + gap + height < innerHeight ? clientY + gap : clientY - gap - height;
  styled(popup, { transform: `translate(${Math.round(x)}px, ${Math.round(Math.max(y, 4))}px)` });
}

/** @param {Point} at @param {Child[]} content */
export function showTooltip(at, ...content) {
  if (!menu.hidden) return;
  setChildren(tooltip, ...content);
  show(tooltip, at, 14);
}

export function hideTooltip() {
  tooltip.hidden = true;
}

/** @param {Child[][]} rows each a label and up to two figures */
export function figures(rows) {
  const cells = rows.flatMap((row) => [0, 1, 2].map((column) => h("span", {}, row[column])));
  return h("div", { class: "figures" }, ...cells);
}

function closeMenu() {
  if (menu.hidden) return;
  menu.hidden = true;
  if (focusBeforeMenu instanceof HTMLElement) focusBeforeMenu.focus({ preventScroll: true });
}

/** @param {Point} at @param {string} title @param {MenuItem[]} items */
export function showMenu(at, title, items) {
  hideTooltip();
  focusBeforeMenu = document.activeElement;
  const buttons = items.map(({ label, key, run }) => {
    const onclick = () => {
      closeMenu();
      run();
    };
    return h("button", { role: "menuitem", onclick }, label, key && h("kbd", {}, key));
  });
  setChildren(menu, h("div", { class: "menu-title" }, title), ...buttons);
  show(menu, at, 2);
  buttons[0].focus();
}

menu.addEventListener("keydown", (event) => {
  event.stopPropagation();
  const buttons = [...menu.querySelectorAll("button")];
  const at = buttons.indexOf(/** @type {HTMLButtonElement} */ (document.activeElement));
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const shortcut = buttons.find((item) => item.querySelector("kbd")?.textContent === event.key);
  if (step) buttons.at((at + step) % buttons.length)?.focus();
  else if (event.key === "Escape" || event.key === "Tab") closeMenu();
  else if (shortcut) shortcut.click();
  else return;
  event.preventDefault();
});
addEventListener("pointerdown", (event) => {
  if (!menu.contains(/** @type {Node} */ (event.target))) closeMenu();
});
addEventListener("blur", closeMenu);
