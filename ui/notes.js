// Sentences that the terminal prints too. Where one names an option, the page offers its control.

import { button } from "./dom.js";
import { isSnapshot, set } from "./state.js";

/** @import {Child} from "./dom.js" */

/** @type {Record<string, string>} */
const SWITCHES = { idle: "Idle", native: "Native frames: All", signatures: "Signatures" };
const OPTION =
  /(?<!auger [^']*)--(metric \w+(?:, \w+)*|idle|native|signatures|focus|ignore|hide|show-from|show|time|mine)\b/;

/** @param {string} option without its dashes @returns {Child[]} */
function controls(option) {
  const link = (/** @type {string} */ label, /** @type {Record<string, string>} */ state) =>
    isSnapshot ? label : button(label, () => set(state), { class: "link" });
  if (Object.hasOwn(SWITCHES, option)) return [link(SWITCHES[option], { [option]: "1" })];
  if (!option.startsWith("metric ")) return [`the ${option} filter`];
  const metrics = option.slice("metric ".length).split(", ");
  const isChoice = metrics[0] === "can"; // "--metric can choose ..."
  if (isChoice) return ["Metric can"];
  return metrics.flatMap((metric, i) => [i ? ", " : "the metric ", link(metric, { metric })]);
}

/** @param {string} text @returns {Child[]} */
export function inPageTerms(text) {
  return text.split(OPTION).flatMap((part, i) => (i % 2 ? controls(part) : [part]));
}
