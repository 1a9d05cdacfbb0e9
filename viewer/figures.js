// The numbers of one function or branch, as the tooltip, the side panel and the tables word them.
import { make, swatch } from "./dom.js";
import { baseName, foldTemplates, formatChange, formatCount, formatGrowth, formatShare } from "./format.js";
import { placeOf, ROLE } from "./profile.js";

/** @import { App } from "./app.js" */
/** @import { Branch } from "./branch.js" */
/** @import { Child } from "./dom.js" */
/** @import { Model } from "./model.js" */
/** @import { Change } from "./noise.js" */
/** @import { Column } from "./table.js" */
/** @typedef {{id: number, total: number, self: number, totalBefore: number, selfBefore: number, calls: number}} Figures */
/** @typedef {Column<Figures> & {rank: (figures: Figures) => number}} FigureColumn */

const TITLES = { self: "Self", total: "Total" };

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
export function locationOf({ profile }, id) {
  const role = profile.functions.role[id];
  const inlining = role & ROLE.inlined && (role & ROLE.called ? "partly inlined" : "inlined");
  return [profile.functions.module[id], baseName(placeOf(profile, id)), inlining].filter(Boolean).join(" · ");
}

const LONGEST_NAME = 80;

/**
 * @param {App} app
 * @param {number} id
 * @param {string} color
 */
export function functionName(app, id, color = app.colorOfFunction(id)) {
  const name = app.profile.functions.name[id];
  const isMatch = app.model.matches?.[id] && app.state.tab === "tree";
  const shown = foldTemplates(name, LONGEST_NAME);
  return [swatch(color), make(isMatch ? "mark" : "span", { class: "name", title: name }, shown)];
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
 * @param {Model} model
 * @param {string} key
 * @param {string} title
 * @param {(figures: Figures) => number} rank
 * @returns {FigureColumn}
 */
function valueColumn(model, key, title, rank) {
  const show = (/** @type {number} */ value) => (value ? model.format(value) : make("span", "faint", "–"));
  return {
    key,
    title,
    width: "84px",
    narrow: "70px",
    isNumber: true,
    rank,
    cell: (figures) => [show(rank(figures))],
  };
}

/**
 * @param {Model} model
 * @param {"self" | "total"} part
 * @returns {FigureColumn[]}
 */
function plainColumns(model, part) {
  const column = valueColumn(model, part, TITLES[part], (figures) => figures[part]);
  const whole = model.value.total;
  const cell = (/** @type {Figures} */ figures) => [figures[part] !== 0 && shareBar(figures[part], whole)];
  return [column, { ...column, key: "", title: "", width: "100px", narrow: "", cell }];
}

/**
 * @param {Model} model
 * @param {"self" | "total"} part
 * @returns {FigureColumn[]}
 */
function comparedColumns(model, part) {
  const before = (/** @type {Figures} */ figures) => figures[`${part}Before`];
  const size = (/** @type {Figures} */ figures) => Math.abs(figures[part] - before(figures));
  const change = valueColumn(model, `${part}-change`, `${TITLES[part]} change`, size);
  return [
    {
      ...change,
      width: "108px",
      narrow: "96px",
      cell: (figures) => [markChange(model, changeOf(figures, part))],
    },
    { ...valueColumn(model, `${part}-before`, "Before", before), narrow: "" },
    { ...valueColumn(model, part, "After", (figures) => figures[part]), narrow: "" },
  ];
}

/**
 * The columns that the function table and the call tree share.
 * @param {Model} model
 * @param {("self" | "total")[]} order
 * @returns {FigureColumn[]}
 */
export function figureColumns(model, order) {
  const columns = order.flatMap((part) =>
    model.before ? comparedColumns(model, part) : plainColumns(model, part),
  );
  const calls = (/** @type {Figures} */ figures) => figures.calls;
  const counted = { ...valueColumn(model, "calls", "Calls", calls), width: "104px", narrow: "80px" };
  return model.calls
    ? [...columns, { ...counted, cell: (figures) => [formatCount(figures.calls)] }]
    : columns;
}
