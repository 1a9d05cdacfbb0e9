// The numbers of one function or branch, as the tooltip, the side panel and the tables word them.
import { make, swatch } from "./dom.js";
import { baseName, formatChange, formatCount, formatGrowth, formatShare } from "./format.js";
import { placeOf } from "./profile.js";

/** @import { App } from "./app.js" */
/** @import { Branch } from "./branch.js" */
/** @import { Child } from "./dom.js" */
/** @import { Change, Model } from "./model.js" */
/** @import { Column } from "./table.js" */
/** @typedef {{id: number, total: number, self: number, totalBefore: number, selfBefore: number, calls: number}} Figures */

/**
 * @param {Branch} branch
 * @returns {Figures}
 */
export function figuresOfBranch(branch) {
  const { value, before } = branch.forest;
  return {
    id: branch.id,
    total: branch.total(value),
    self: branch.self(value),
    totalBefore: before ? branch.total(before) : 0,
    selfBefore: before ? branch.self(before) : 0,
    calls: branch.calls,
  };
}

/**
 * @param {Model} model
 * @returns {(id: number) => Figures}
 */
export function figuresOfFunctions({ value, before, calls }) {
  return (id) => ({
    id,
    total: value.functions.total[id],
    self: value.functions.self[id],
    totalBefore: before?.functions.total[id] ?? 0,
    selfBefore: before?.functions.self[id] ?? 0,
    calls: calls?.functions.self[id] ?? 0,
  });
}

/**
 * @param {Figures} figures
 * @param {"self" | "total"} part
 * @returns {Change}
 */
export function changeOf(figures, part) {
  return { id: figures.id, part, before: figures[`${part}Before`], after: figures[part] };
}

/**
 * @param {Model} model
 * @param {Change} change
 * @param {boolean} isRelative
 */
export function markChange(model, change, isRelative = false) {
  const { before, after } = change;
  const size = Math.round(after - before);
  const text = isRelative ? formatGrowth(before, after) : formatChange(size, model.metric.unit);
  if (!size) return make("span", "noise", text);
  if (model.isNoise(change))
    return make("span", { class: "noise", title: "Within sampling noise" }, `~ ${text}`);
  return make("span", size > 0 ? "grew" : "shrank", text);
}

/**
 * @param {Model} model
 * @param {Figures} figures
 */
export function figuresGrid(model, figures) {
  const { total, self, calls } = figures;
  const cell = (/** @type {Child} */ content, style = "") => make("span", style, content);
  /** @type {(title: string, change: Change) => Child[]} */
  const compared = (title, change) => [
    cell(title, "term"),
    cell(model.format(change.before)),
    cell(model.format(change.after)),
    markChange(model, change, true),
  ];
  /** @type {(title: string, value: number) => Child[]} */
  const single = (title, value) => [
    cell(title, "term"),
    cell(model.format(value), "strong"),
    cell(formatShare(value, model.value.total), "muted"),
  ];
  if (model.before) {
    const titles = ["", "Before", "After", "Change"].map((title) => cell(title, "muted"));
    return make(
      "div",
      "figures compared",
      ...titles,
      ...compared("Total", changeOf(figures, "total")),
      ...compared("Self", changeOf(figures, "self")),
    );
  }
  const counted = model.calls ? [cell("Calls", "term"), cell(formatCount(calls), "strong"), cell("")] : [];
  return make("div", "figures", ...single("Total", total), ...single("Self", self), ...counted);
}

/**
 * @param {App} app
 * @param {number} id
 */
export function whereabouts({ profile }, id) {
  return [profile.functions.module[id], baseName(placeOf(profile, id))].filter(Boolean).join(" · ");
}

/**
 * @param {App} app
 * @param {number} id
 * @param {string} color
 */
export function functionName(app, id, color = app.colorOfFunction(id)) {
  const name = app.profile.functions.name[id];
  const isMatch = app.model.matches?.[id] && app.state.tab === "tree";
  return [swatch(color), make(isMatch ? "mark" : "span", { class: "name", title: name }, name)];
}

/**
 * A share, and a bar of its size.
 * @param {number} part
 * @param {number} whole
 */
function shareBar(part, whole) {
  const percent = Math.min(100, Math.abs(whole ? (100 * part) / whole : 0));
  return make("span", { class: "share", style: `--share:${percent.toFixed(1)}%` }, formatShare(part, whole));
}

/**
 * The columns that the function table and the call tree share.
 * @param {Model} model
 * @param {("self" | "total")[]} order
 * @returns {(Column<Figures> & {rank: (figures: Figures) => number})[]}
 */
export function figureColumns(model, order) {
  const whole = model.value.total;
  const titles = { self: "Self", total: "Total" };
  /** @type {(key: string, title: string, rank: (f: Figures) => number, cell?: (f: Figures) => Child) => Column<Figures> & {rank: typeof rank}} */
  const column = (
    key,
    title,
    rank,
    cell = (figures) => (rank(figures) ? model.format(rank(figures)) : make("span", "faint", "–")),
  ) => ({
    key,
    title,
    width: "84px",
    isNumber: true,
    rank,
    cell: (figures) => [cell(figures)],
  });
  const columns = order.flatMap((part) => {
    const value = (/** @type {Figures} */ figures) => figures[part];
    const before = (/** @type {Figures} */ figures) => figures[`${part}Before`];
    if (!model.before) {
      const share = column(
        part,
        "",
        value,
        (figures) => value(figures) !== 0 && shareBar(value(figures), whole),
      );
      return [column(part, titles[part], value), { ...share, key: "", width: "100px" }];
    }
    const size = (/** @type {Figures} */ figures) => Math.abs(value(figures) - before(figures));
    const change = column(`${part}-change`, `${titles[part]} change`, size, (f) =>
      markChange(model, changeOf(f, part)),
    );
    return [
      { ...change, width: "108px" },
      column(`${part}-before`, "Before", before),
      column(part, "After", value),
    ];
  });
  const calls = column(
    "calls",
    "Calls",
    (figures) => figures.calls,
    (figures) => formatCount(figures.calls),
  );
  return model.calls ? [...columns, { ...calls, width: "104px" }] : columns;
}
