// Numbers as people read them, in the same words as the command's own reports.

const COUNT = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/**
 * Three digits, in the largest of the units that leaves a whole part.
 * @param {number} value
 * @param {number} step
 * @param {string[]} names
 */
function scaled(value, step, names) {
  let unit = 0;
  for (; unit + 1 < names.length && Math.abs(value) >= step - 0.5; unit++) value /= step;
  const size = Math.abs(value);
  const decimals = unit === 0 ? 0 : Number(size < 99.95) + Number(size < 9.995);
  return `${value.toFixed(decimals)} ${names[unit]}`;
}

/** @param {number} count */
export function formatCount(count) {
  return COUNT.format(count);
}

/** @param {number} ns */
export function formatTime(ns) {
  return ns === 0 ? "0 s" : scaled(ns, 1000, ["ns", "µs", "ms", "s"]);
}

/**
 * @param {number} value
 * @param {string} unit
 */
export function formatValue(value, unit) {
  if (unit === "nanoseconds") return formatTime(value);
  return unit === "bytes" ? scaled(value, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]) : formatCount(value);
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
  const percent = whole ? (100 * part) / whole : 0;
  return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

/**
 * @param {number} change
 * @param {string} unit
 */
export function formatChange(change, unit) {
  return ["−", "", "+"][Math.sign(change) + 1] + formatValue(Math.abs(change), unit);
}

/**
 * @param {number} before
 * @param {number} after
 */
export function formatGrowth(before, after) {
  if (before === after) return "0.0%";
  if (!before || !after) return before ? "gone" : "new";
  return (after > before ? "+" : "−") + formatShare(Math.abs(after - before), Math.abs(before));
}

/**
 * A moment, with the digits that tell it from one `stepNs` away.
 * @param {number} ns
 * @param {number} stepNs
 */
export function formatMoment(ns, stepNs) {
  const [size, name] = stepNs >= 1e8 || ns >= 1e9 ? [1e9, "s"] : [1e6, "ms"];
  const decimals = Math.max(0, Math.min(6, Math.ceil(-Math.log10(stepNs / size) - 1e-9)));
  return ns ? `${(ns / size).toFixed(decimals)} ${name}` : "0";
}

/** @param {string} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

/**
 * A long name with its templates' arguments as <…>, since what tells it apart comes after them.
 * @param {string} name
 * @param {number} longest Names of up to so many characters stay whole.
 */
export function foldTemplates(name, longest) {
  if (name.length <= longest) return name;
  let folded = "";
  let depth = 0;
  let follows = "";
  for (const [token] of name.matchAll(/\boperator(?:<=>|[<>]{1,2}|->)|->|\w+|[^]/g)) {
    if (token === "<" && (depth || /^\w/.test(follows))) folded += depth++ ? "" : "<…";
    else if (token === ">" && depth) folded += --depth ? "" : ">";
    else if (!depth) folded += token;
    follows = token;
  }
  return depth ? name : folded;
}
