// Joins two profiles into one for a comparison: the earlier one's tables follow the later one's,
// and functions of one name become one.
import { sum } from "./weights.js";

/** @import { Packed } from "./unpack.js" */

/** The table that a column's numbers point into. */
const TARGETS = new Map(
  Object.entries({
    "function.name": "string",
    "function.module": "string",
    "function.file": "string",
    "frame.function": "function",
    "frame.file": "string",
    "stack.parent": "stack",
    "stack.frame": "frame",
    "labels.rest": "labels",
    "labels.key": "string",
    "labels.value": "string",
    "sample.stack": "stack",
    "sample.labels": "labels",
    "edge.caller": "frame",
    "edge.callee": "function",
    "callees.function": "function",
  }),
);

/** Two runs share neither threads nor a clock. */
const DROPPED = /^(event|marker|point|span|repeat|thread|process)\./;

/**
 * @param {Packed} after
 * @param {Packed} before
 * @param {Record<string, Float64Array>} columns
 */
function uniteFunctions(after, before, columns) {
  const strings = after.strings.concat(before.strings);
  /** @type {Map<string, number>} */
  const firstOfName = new Map();
  const united = columns["function.name"].map((name, id) => {
    if (!firstOfName.has(strings[name])) firstOfName.set(strings[name], id);
    return firstOfName.get(strings[name]) ?? id;
  });
  for (const name of ["frame.function", "edge.callee", "callees.function"]) {
    columns[name] = columns[name].map((id) => united[id]);
  }
  return strings;
}

/**
 * What brings a column of the earlier profile's values to the later one's total.
 * @param {Packed} after
 * @param {Packed} before
 * @param {string} name
 */
function scaleOf(after, before, name) {
  const metric = name.match(/\.value(\d+)$/)?.[1];
  const [wanted, whole] = [after, before].map(({ columns }) =>
    metric ? sum(columns[`sample.value${metric}`]) : 0,
  );
  return wanted > 0 && whole > 0 ? wanted / whole : 1;
}

/**
 * Both must hold the same metrics, in the same order.
 * @param {Packed} after
 * @param {Packed} before
 * @param {boolean} normalizes
 * @returns {Packed}
 */
export function combine(after, before, normalizes) {
  /** @type {Record<string, number>} */
  const offsets = {
    string: after.strings.length,
    function: after.columns["function.name"].length,
    frame: after.columns["frame.function"].length,
    stack: after.columns["stack.parent"].length,
    labels: after.columns["labels.rest"].length,
  };
  /** @type {Record<string, Float64Array>} */
  const columns = {};
  for (const [name, first] of Object.entries(after.columns)) {
    const offset = offsets[TARGETS.get(name) ?? ""] ?? 0;
    const scale = normalizes ? scaleOf(after, before, name) : 1;
    const second = before.columns[name].map((value) => value && value * scale + offset);
    const both = new Float64Array(first.length + second.length);
    both.set(first);
    both.set(second, first.length);
    columns[name] = DROPPED.test(name) ? new Float64Array(0) : both;
  }
  columns["sample.thread"].fill(0);
  const strings = uniteFunctions(after, before, columns);
  return { ...after, strings, columns, hasEdgesOnly: after.hasEdgesOnly || before.hasEdgesOnly };
}
