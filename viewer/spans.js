// The spans that were kept, and choosing them.

/** @import { App } from "./app.js" */
/** @import { Profile } from "./profile.js" */
/** @import { State } from "./state.js" */

/** Undoes the choice of one span, but for that of its name. */
export const NO_SPAN = { span: -1, thread: -1, range: [] };

/**
 * The filter on labels, with spans of this name in place of any others.
 * @param {App} app
 * @param {string} name
 */
export function labelsWithSpan({ profile, state }, name) {
  const { pairs } = profile.labels;
  const pair = pairs.findIndex(({ key, value }) => key === "span" && value === name);
  const others = state.labels.filter((other) => pairs[other].key !== "span");
  return pair < 0 ? others : [...others, pair];
}

/**
 * The choices that show only what happened in one span.
 * @param {App} app
 * @param {number} span
 * @returns {Partial<State>}
 */
export function choicesOfSpan(app, span) {
  const { time, duration, thread, name } = app.profile.spans;
  const range = [Math.round(time[span]), Math.round(time[span] + Math.max(1, duration[span]))];
  return { labels: labelsWithSpan(app, name[span]), span, thread: thread[span], process: -1, range };
}

/**
 * The kept spans of a name, the slowest first.
 * @param {Profile} profile
 * @param {string} wanted
 */
export function slowestOf({ spans }, wanted) {
  return [...spans.name.keys()]
    .filter((span) => span > 0 && spans.name[span] === wanted)
    .sort((a, b) => spans.duration[b] - spans.duration[a]);
}

/**
 * What ran many times inside one span, in words.
 * @param {Profile} profile
 * @param {number} span
 */
export function repeatsInside({ spanRepeats }, span) {
  return [...spanRepeats.span.keys()]
    .filter((row) => spanRepeats.span[row] === span)
    .map((row) => `${spanRepeats.count[row]} × ${spanRepeats.name[row]}`);
}
