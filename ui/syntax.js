// Colours one line of source by its keywords, strings, numbers and comments.

import { h } from "./dom.js";

const KEYWORDS = `begin break case catch class const continue def do else elseif end enum export fn
  for forall function global goto if impl import in let local loop macro match module mutable proc
  pub quote return static struct subroutine switch then try typedef using var where while`;

/** @param {string} comment what starts a comment, as a regular expression */
function tokens(comment) {
  const parts = [
    `(?<comment>(?:${comment}).*)`,
    String.raw`(?<string>"(?:[^"\\]|\\.)*")`,
    String.raw`(?<keyword>@[\w.]+|\b(?:${KEYWORDS.split(/\s+/).join("|")})\b)`,
    String.raw`(?<literal>\b\d[\w.]*)`,
  ];
  return new RegExp(parts.join("|"), "g");
}

/** @type {[RegExp, RegExp][]} by file name */
const LANGUAGES = [
  [/\.(jl|py|rb|sh|r)$/i, tokens("#")],
  [/\.f\d*$/i, tokens("!")],
];
const C_FAMILY = tokens(String.raw`//|/\*`);

/** @param {string} text @param {string} file */
export function highlight(text, file) {
  const pattern = LANGUAGES.find(([name]) => name.test(file))?.[1] ?? C_FAMILY;
  const pieces = [];
  let done = 0;
  for (const match of text.matchAll(pattern)) {
    const kind = Object.entries(match.groups ?? {}).find(([, found]) => found)?.[0];
    pieces.push(text.slice(done, match.index), h("span", { class: kind }, match[0]));
    done = match.index + match[0].length;
  }
  return [...pieces, text.slice(done)];
}
