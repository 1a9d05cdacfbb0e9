// The table of functions.
import { make } from "./dom.js";
import { figureColumns, figuresOfFunctions, functionName, locationOf } from "./figures.js";
import { memo } from "./memo.js";
import { Table } from "./table.js";

/** @import { App } from "./app.js" */
/** @import { Measure } from "./measure.js" */
/** @import { Column } from "./table.js" */

const TEXT_KEYS = ["name", "module"];

export class FunctionsView {
  #rows = memo(
    (/** @type {Measure} */ _value, /** @type {Uint8Array | null} */ matches, /** @type {string} */ _sort) =>
      this.#list(matches),
  );
  #shown = -1;

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    /** @type {Table<number>} */
    this.table = new Table(
      { id: "functions", label: "Functions", role: "grid", rowHeight: 24 },
      {
        select: (selected) => app.store.adjust({ selected: (this.#shown = selected) }),
        activate: (selected) => app.store.go({ selected, tab: "source" }),
        sort: (key) =>
          app.store.go({ sort: this.#sort.key === key && !this.#sort.isReversed ? `-${key}` : key }),
      },
    );
    this.element = make("div", "view", this.table.element);
  }

  focus() {
    this.table.element.focus();
  }

  update() {
    const { app } = this;
    const { model, state } = app;
    const figures = figuresOfFunctions(model);
    const rows = this.#rows(model.value, model.matches, state.sort);
    /** @type {Column<number>[]} */
    const columns = [
      ...this.#figureColumns.map((column) => ({
        ...column,
        cell: (/** @type {number} */ id) => column.cell(figures(id)),
      })),
      {
        key: "name",
        title: "Function",
        width: "minmax(240px, 3fr)",
        narrow: "minmax(0, 1fr)",
        cell: (id) => functionName(app, id),
      },
    ];
    if (!model.before) {
      const cell = (/** @type {number} */ id) => [make("span", "name muted", locationOf(app, id))];
      columns.push({ key: "module", title: "Where", width: "minmax(100px, 1.5fr)", narrow: "", cell });
    }
    const { key, isReversed } = this.#sort;
    const current = rows.indexOf(state.selected);
    this.table.show({
      columns,
      rows,
      current,
      sort: { key, isAscending: isReversed !== TEXT_KEYS.includes(key) },
    });
    if (current >= 0 && this.#shown !== state.selected) this.table.reveal(current, 3);
    this.#shown = state.selected;
  }

  get #figureColumns() {
    const { model } = this.app;
    return figureColumns(model, model.value.countsCalls ? ["self"] : ["self", "total"]);
  }

  get #sort() {
    const { sort } = this.app.state;
    const keys = [...this.#figureColumns.flatMap(({ key }) => key || []), ...TEXT_KEYS];
    return {
      key: keys.find((key) => key === sort.replace(/^-/, "")) ?? keys[0],
      isReversed: sort.startsWith("-"),
    };
  }

  /** @param {Uint8Array | null} matches */
  #list(matches) {
    const { model, profile } = this.app;
    const { key, isReversed } = this.#sort;
    const figuresOf = figuresOfFunctions(model);
    const rank = this.#figureColumns.find((column) => column.key === key)?.rank;
    const ranks = new Float64Array(profile.functions.name.length);
    const rows = [];
    for (let id = 0; id < ranks.length; id++) {
      const figures = figuresOf(id);
      if (matches?.[id] === 0 || !(figures.total || figures.self || figures.totalBefore || figures.calls))
        continue;
      ranks[id] = rank?.(figures) ?? 0;
      rows.push(id);
    }
    const { total } = model.value.functions;
    const texts = key === "module" ? profile.functions.module : profile.functions.name;
    const collator = new Intl.Collator("en");
    rows.sort(
      (a, b) => (rank ? ranks[b] - ranks[a] : collator.compare(texts[a], texts[b])) || total[b] - total[a],
    );
    return isReversed ? rows.reverse() : rows;
  }
}
