// The selected function's source or assembly, with its costs in the margin.
import { fill, make, placeholder } from "./dom.js";
import { functionName } from "./figures.js";
import { formatShare } from "./format.js";
import { highlight } from "./highlight.js";
import { drawJumps, GUTTER_WIDTH, routeJumps } from "./jumps.js";
import { assemblySheet, costsOf, sourceSheet } from "./listing.js";
import { memo } from "./memo.js";
import { Table } from "./table.js";

/** @import { App } from "./app.js" */
/** @import { Line, Sheet } from "./listing.js" */
/** @import { Column } from "./table.js" */
/** @import { Sums } from "./totals.js" */

const ROW_HEIGHT = 20;

/** @param {Line} line */
function describeLine({ kind, text, target, remark }) {
  if (kind === "heading") return [make("span", "strong", text)];
  if (kind === "warning") return [make("span", "caveat", text)];
  return [
    text !== "" &&
      (kind === "origin" ? make("span", "code origin", text) : make("span", "code", ...highlight(text))),
    target && make("span", "code target", target),
    remark && make("span", kind === "origin" ? "faint" : "caveat", remark),
  ];
}

export class SourceView {
  #heading = make("div", "crumbs subject");
  #sheet = memo((/** @type {number} */ id, /** @type {boolean} */ isAssembly) =>
    (isAssembly ? assemblySheet : sourceSheet)(this.app.profile, id, this.app.profile.listings[id]),
  );
  #costs = memo(costsOf);
  #arrows = memo(routeJumps);
  #current = -1;
  #shownFrame = -1;
  #wasDetached = false;
  /** @type {Sheet | undefined} */
  #shown;

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    const select = (/** @type {number} */ row) => {
      this.#current = row;
      app.store.refresh();
    };
    const follow = (/** @type {number} */ row) => this.table.moveTo(this.#shown?.lines[row]?.jump ?? row);
    /** @type {Table<number>} */
    this.table = new Table(
      { id: "listing", label: "Code", role: "grid", rowHeight: ROW_HEIGHT },
      { select, activate: follow },
    );
    this.element = make("div", "view", this.#heading, this.table.element);
  }

  leave() {
    this.#wasDetached = true;
  }

  focus() {
    this.table.element.focus();
  }

  update() {
    const { modelOfSelected: model, state } = this.app;
    const id = this.#subject;
    const isAssembly = state.code === "assembly";
    const sheet = this.#sheet(id, isAssembly);
    fill(this.#heading, ...functionName(this.app, id));
    const body = sheet.lines.length ? this.table.element : this.#explainAbsence(id, isAssembly);
    if (body !== this.element.lastChild) this.element.lastChild?.replaceWith(body);
    if (!sheet.lines.length) return;
    const costs = this.#costs(model.value, id, sheet, isAssembly);
    const rows = [...sheet.lines.keys(), ...(costs.total[sheet.lines.length] ? [sheet.lines.length] : [])];
    const hottest = rows.reduce((best, row) => (costs.total[row] > costs.total[best] ? row : best));
    const isNew = sheet !== this.#shown || state.frame !== this.#shownFrame;
    if (isNew) {
      this.#shown = sheet;
      this.#shownFrame = state.frame;
      this.#current = sheet.rowOfFrame.get(state.frame) ?? hottest;
    }
    const intensity = (/** @type {number} */ row) =>
      26 * Math.sqrt(Math.max(0, costs.total[row] / costs.total[hottest]) || 0);
    const attributes = (/** @type {number} */ row) => ({
      class: isAssembly && sheet.lines[row]?.place ? "row instruction" : "row",
      style: `--intensity:${intensity(row).toFixed(1)}%`,
    });
    this.table.show({
      columns: this.#columns(sheet, costs, id, isAssembly),
      rows,
      current: this.#current,
      attributes,
    });
    // A table that was taken off the page has lost its scroll position.
    if (isNew) this.table.element.scrollTop = 0;
    if (isNew || this.#wasDetached) this.table.reveal(this.#current, 8);
    this.#wasDetached = false;
  }

  /** The selected function, or else the one with the most self cost that has code to show. */
  get #subject() {
    const { model, profile, state } = this.app;
    if (state.selected >= 0) return state.selected;
    const { self } = model.value.functions;
    const listed = Object.keys(profile.listings).map(Number);
    const choices = [
      listed.filter((id) => self[id] && profile.listings[id].files.some((file) => file.state !== "missing")),
      [...listed, ...profile.frames.function.filter((_, frame) => profile.frames.line[frame])],
    ];
    const candidates = choices.find((ids) => ids.length) ?? [...self.keys()];
    return candidates.reduce((best, id) => (self[id] > self[best] ? id : best));
  }

  /**
   * @param {number} id
   * @param {boolean} isAssembly
   */
  #explainAbsence(id, isAssembly) {
    const listing = this.app.profile.listings[id];
    if (!isAssembly) {
      const other = listing?.instructions.length ? " Its assembly is here: press a." : "";
      return placeholder(
        "No source lines",
        `Native code has lines only with -g, or with its debug symbols.${other}`,
      );
    }
    const reason = listing
      ? "The profile holds no machine code for this function."
      : "This page holds no machine code for this function. If the profile has it, chiri annotate --asm shows it.";
    return placeholder("No assembly", reason);
  }

  /**
   * @param {Sheet} sheet
   * @param {Sums} costs
   * @param {number} id
   * @param {boolean} isAssembly
   * @returns {Column<number>[]}
   */
  #columns({ lines }, costs, id, isAssembly) {
    const model = this.app.modelOfSelected;
    const whole = model.value.functions.total[id];
    /** @type {Line} */
    const remainder = {
      kind: "origin",
      place: "",
      text: "",
      remark: isAssembly ? "Not in this code" : "Without a line",
    };
    /** @type {(title: string, width: string, values: Float64Array, show: (value: number) => Node | string) => Column<number>} */
    const cost = (title, width, values, show) => ({
      title,
      width,
      isNumber: true,
      cell: (row) => [values[row] !== 0 && show(values[row])],
    });
    const widest = (/** @type {(line: Line) => number} */ length) =>
      lines.reduce((most, line) => Math.max(most, length(line)), 4);
    const letters = widest(
      ({ text, target, remark }) => text.length + (target?.length ?? 0) + (remark?.length ?? 0),
    );
    const arrows = this.#arrows(lines);
    /** @type {Column<number>} */
    const gutter = {
      title: "",
      width: `${GUTTER_WIDTH}px`,
      cell: (row) => [drawJumps(arrows, row, this.#current, ROW_HEIGHT)],
    };
    return [
      { ...cost("Self", "76px", costs.self, (value) => model.format(value)), narrow: "" },
      cost("Total", "76px", costs.total, (value) => model.format(value)),
      {
        ...cost("Share", "60px", costs.total, (value) => make("span", "muted", formatShare(value, whole))),
        narrow: "",
      },
      {
        title: isAssembly ? "Address" : "Line",
        width: `${widest(({ place }) => place.length) * 7.3 + 30}px`,
        isNumber: true,
        cell: (row) => [make("span", "code faint", lines[row]?.place)],
      },
      ...(arrows.length ? [gutter] : []),
      {
        title: "",
        width: `minmax(${letters * 7.3 + 30}px, 1fr)`,
        cell: (row) => describeLine(lines[row] ?? remainder),
      },
    ];
  }
}
