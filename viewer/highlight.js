// Colours one line of source. It knows no language well, only what Ruby and C's family share.
import { make } from "./dom.js";

const KEYWORDS = [
  "begin break case catch class const continue def default do else elsif end ensure enum fn for func",
  "function if in let match module next rescue return static struct switch then throw try unless until",
  "var when while yield async await elif except finally import lambda raise with",
].flatMap((words) => words.split(" "));

/** A comment, a string or a keyword. A # with a word right after it is C's preprocessor. */
const TOKEN = new RegExp(
  [
    /(\/\/.*|\/\*.*?(?:\*\/|$)|(?<=^|\s)# .*|^\s*\*(?: .*|\/)$)/.source,
    /("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')/.source,
    `(?<![.:@$])\\b(${KEYWORDS.join("|")})\\b`,
  ].join("|"),
);

const CLASSES = ["", "comment", "string", "keyword"];

/** @param {string} line */
export function highlight(line) {
  // Splitting gives plain text and then each of the three groups, over and over.
  return line.split(TOKEN).map((text, index) => text && make("span", CLASSES[index % CLASSES.length], text));
}
