// A table that makes elements only for the rows on the screen.
import { bindKeys, button, fill, make, refill } from "./dom.js";

/** @import { Child } from "./dom.js" */
/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {string} width A track of a CSS grid.
 * @property {string} [narrow] Its track in a narrow table; "" leaves it out there.
 * @property {(row: Row) => Child[]} cell
 * @property {string} [key] It can be sorted by.
 * @property {boolean} [isNumber]
 */
/**
 * @template Row
 * @typedef {object} Contents
 * @property {Column<Row>[]} columns
 * @property {Row[]} rows
 * @property {number} current The index of the row with the cursor, or -1.
 * @property {{key: string, isAscending: boolean}} [sort]
 * @property {(row: Row) => import("./dom.js").Attributes} [attributes]
 */
/**
 * @template Row
 * @typedef {object} Actions
 * @property {(row: Row, index: number, target?: Element) => void} select
 * @property {(row: Row) => void} [activate]
 * @property {(key: string) => void} [sort]
 */

const SPARE_ROWS = 4;
const NARROW_PIXELS = 600;
const LEAST_NAME_PIXELS = 160;

/** @template Row */
export class Table {
  /** @type {Contents<Row>} */
  #contents = { columns: [], rows: [], current: -1 };
  /** Those that there is room for.
   * @type {Column<Row>[]}
   */
  #columns = [];
  #pending = 0;
  #head = make("div", { class: "row head", role: "row" });
  #rows = make("div", { class: "rows", role: "rowgroup" });

  /**
   * @param {{id: string, label: string, role: string, rowHeight: number}} options
   * @param {Actions<Row>} actions
   */
  constructor({ id, label, role, rowHeight }, actions) {
    this.rowHeight = rowHeight;
    this.actions = actions;
    const style = `--row:${rowHeight}px`;
    this.element = make(
      "div",
      { id, class: "table", role, "aria-label": label, tabindex: 0, style },
      this.#head,
      this.#rows,
    );
    this.element.addEventListener("scroll", () => {
      // A key both scrolls and selects; the rows are then made once.
      this.#pending ||= requestAnimationFrame(() => this.#draw());
    });
    new ResizeObserver(() => this.show(this.#contents)).observe(this.element);
    this.#rows.addEventListener("click", (event) => this.#click(event));
    const page = () => Math.floor(this.element.clientHeight / rowHeight) - 2;
    bindKeys(this.element, {
      ArrowDown: () => this.moveTo(this.#contents.current + 1),
      ArrowUp: () => this.moveTo(this.#contents.current - 1),
      PageDown: () => this.moveTo(this.#contents.current + page()),
      PageUp: () => this.moveTo(this.#contents.current - page()),
      Home: () => this.moveTo(0),
      End: () => this.moveTo(Infinity),
      Enter: ({ target }) => {
        if (target instanceof HTMLButtonElement) target.click();
        else if (this.currentRow !== undefined) actions.activate?.(this.currentRow);
      },
    });
  }

  /** @returns {Row | undefined} */
  get currentRow() {
    return this.#contents.rows[this.#contents.current];
  }

  /** @param {Contents<Row>} contents */
  show(contents) {
    this.#contents = contents;
    const numbers = contents.columns.reduce((sum, { width }) => sum + (parseFloat(width) || 0), 0);
    const isNarrow = this.element.clientWidth < Math.max(NARROW_PIXELS, numbers + LEAST_NAME_PIXELS);
    this.#columns = contents.columns
      .map((column) => (isNarrow ? { ...column, width: column.narrow ?? column.width } : column))
      .filter(({ width }) => width);
    this.element.classList.toggle("narrow", isNarrow);
    this.element.style.setProperty("--columns", this.#columns.map(({ width }) => width).join(" "));
    this.element.setAttribute("aria-rowcount", String(contents.rows.length + 1));
    this.#rows.style.height = `${contents.rows.length * this.rowHeight}px`;
    refill(this.#head, ...this.#columns.map((column) => this.#heading(column)));
    this.#draw();
  }

  /** @param {number} wanted */
  moveTo(wanted) {
    const { rows } = this.#contents;
    if (!rows.length) return;
    const index = (this.#contents.current = Math.max(0, Math.min(wanted, rows.length - 1)));
    this.reveal(index, 0);
    this.actions.select(rows[index], index);
  }

  /**
   * Scrolls, if need be, until the row shows with `margin` rows around it.
   * @param {number} index
   * @param {number} margin
   */
  reveal(index, margin) {
    const room = this.element.clientHeight - this.#head.offsetHeight;
    const spare = Math.max(0, Math.min(margin, Math.floor((room / this.rowHeight - 1) / 2)));
    const least = (index + 1 + spare) * this.rowHeight - room;
    this.element.scrollTop = Math.min(
      Math.max(this.element.scrollTop, least),
      (index - spare) * this.rowHeight,
    );
  }

  /** @param {Column<Row>} column */
  #heading({ key, title, isNumber }) {
    const { sort } = this.#contents;
    const order =
      sort && key === sort.key ? ["descending", "ascending"][Number(sort.isAscending)] : undefined;
    const content = key && sort ? button({}, () => this.actions.sort?.(key), title) : title;
    return make(
      "div",
      { class: isNumber ? "cell number" : "cell", role: "columnheader", "aria-sort": order },
      content,
    );
  }

  /** @param {MouseEvent} event */
  #click({ target, detail }) {
    const element = /** @type {Element} */ (target);
    const index = Number(element.closest(".row")?.getAttribute("aria-rowindex")) - 2;
    // A click that ends a selection of text must not redraw that text.
    if (!(index >= 0) || (detail === 1 && getSelection()?.isCollapsed === false)) return;
    const row = this.#contents.rows[index];
    if (detail === 2 && !element.matches(".twisty")) this.actions.activate?.(row);
    else this.actions.select(row, index, element);
  }

  #draw() {
    cancelAnimationFrame(this.#pending);
    this.#pending = 0;
    const { rows, current, attributes } = this.#contents;
    const first = Math.max(0, Math.floor(this.element.scrollTop / this.rowHeight) - SPARE_ROWS);
    const count = Math.ceil(this.element.clientHeight / this.rowHeight) + 2 * SPARE_ROWS;
    const elements = rows.slice(first, first + count).map((row, offset) => {
      const index = first + offset;
      const cells = this.#columns.map(({ cell, isNumber }) =>
        make("div", { class: isNumber ? "cell number" : "cell", role: "gridcell" }, ...cell(row)),
      );
      const place = {
        id: `${this.element.id}-${index}`,
        "aria-rowindex": index + 2,
        "aria-selected": index === current,
      };
      return make("div", { class: "row", role: "row", ...place, ...attributes?.(row) }, ...cells);
    });
    this.#rows.style.paddingTop = `${first * this.rowHeight}px`;
    this.element.setAttribute("aria-activedescendant", current < 0 ? "" : `${this.element.id}-${current}`);
    fill(this.#rows, ...elements);
  }
}
