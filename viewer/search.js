// Which functions a search finds.

/** @import { Profile } from "./profile.js" */

/**
 * Escapes names such as [kernel], which are text and not a class of characters.
 * @param {Profile} profile
 * @param {string} search
 */
function escapeBracketedNames({ bracketedNames, functions }, search) {
  const known = new RegExp(`^(?:${bracketedNames})$`, "i");
  const isName = (/** @type {string} */ part) => known.test(part) || functions.name.includes(part);
  return search.replace(/\\.|\[[^\]]*\]/g, (part) =>
    part === "[]" || (part[0] === "[" && isName(part)) ? part.replace(/[\\^$.|?*+()[\]{}]/g, "\\$&") : part,
  );
}

/**
 * A name matches if it holds the text, or matches it as a regular expression.
 * @param {Profile} profile
 * @param {string} search
 */
export function findMatches(profile, search) {
  if (!search) return null;
  const text = search.toLowerCase();
  let pattern = /(?!)/;
  try {
    pattern = new RegExp(escapeBracketedNames(profile, search), "i");
  } catch {
    // Such as "operator(": it is plain text.
  }
  return Uint8Array.from(profile.functions.name, (name) =>
    Number(name.toLowerCase().includes(text) || pattern.test(name)),
  );
}
