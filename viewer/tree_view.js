// The call tree, from the roots or from the leaves.
import { bindKeys, make } from "./dom.js";
import { figureColumns, figuresOfBranch, functionName, locationOf } from "./figures.js";
import { memo } from "./memo.js";
import { ROLE } from "./profile.js";
import { Table } from "./table.js";

/** @import { App } from "./app.js" */
/** @import { Branch } from "./branch.js" */
/** @import { Shape } from "./shape.js" */
/** @typedef {{isOpen?: boolean, children: Map<number, Fold>}} Fold What the reader did to a path. */
/** @typedef {{branch: Branch, fold: Fold, isOpen: boolean, depth: number}} TreeRow */

/** A branch with this share of the whole starts open. */
const OPEN_SHARE = 0.08;
const MOST_ROWS_OPENED = 5000;
const INDENT = 14;

/**
 * By node: a match lies beneath it.
 * @param {Shape} shape
 * @param {Uint8Array} matches
 */
function nodesAboveMatches(shape, matches) {
  const marks = new Uint8Array(shape.parent.length);
  for (let node = marks.length - 1; node > 0; node--) {
    marks[shape.parent[node]] |= marks[node] | matches[shape.function[node]];
  }
  return marks;
}

/** @param {Branch} branch */
function hasChildren(branch) {
  const { inverted, shape, width } = branch.forest;
  return inverted ? branch.nodes.some((node) => shape.parent[node]) : branch.width > branch.self(width);
}

export class TreeView {
  /** From the roots, and from the leaves.
   * @type {Fold[]}
   */
  #folds = [{ children: new Map() }, { children: new Map() }];
  /** @type {Fold | undefined} */
  #cursor;
  #toggles = 0;
  #above = memo(nodesAboveMatches);
  #rows = memo(
    (/** @type {Branch} */ root, /** @type {Uint8Array | null} */ matches, /** @type {number} */ _toggles) =>
      this.#list(root, matches),
  );

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    /** @type {Table<TreeRow>} */
    this.table = new Table(
      { id: "tree", label: "Call tree", role: "treegrid", rowHeight: 24 },
      {
        select: (row, _index, target) => {
          this.#cursor = row.fold;
          if (target?.matches(".twisty")) this.#toggle(row);
          app.store.adjust({ selected: row.branch.id });
        },
        activate: (row) => this.#toggle(row),
      },
    );
    this.element = make("div", "view", this.table.element);
    bindKeys(this.table.element, { ArrowRight: () => this.#step(true), ArrowLeft: () => this.#step(false) });
  }

  focus() {
    this.table.element.focus();
  }

  update() {
    const { model } = this.app;
    const { rows } = this;
    const depth = rows.reduce((most, row) => Math.max(most, row.depth), 0);
    const figures = figureColumns(model, model.before ? ["total"] : ["total", "self"]).map(
      (column, index) => ({
        ...column,
        narrow: index === 0 ? column.narrow : "",
        cell: (/** @type {TreeRow} */ { branch }) => column.cell(figuresOfBranch(branch)),
      }),
    );
    const title = model.state.inverted ? "Function, then its callers" : "Function, then its callees";
    this.table.show({
      columns: [
        ...figures,
        {
          title,
          width: `minmax(${depth * INDENT + 300}px, 1fr)`,
          narrow: "minmax(0, 1fr)",
          cell: (row) => this.#name(row),
        },
      ],
      rows,
      current: rows.findIndex(({ fold }) => fold === this.#cursor),
      attributes: (row) => ({
        "aria-level": row.depth,
        "aria-expanded": hasChildren(row.branch) ? row.isOpen : undefined,
      }),
    });
  }

  get rows() {
    return this.#rows(this.app.model.root, this.app.model.matches, this.#toggles);
  }

  /** @param {TreeRow} row */
  #name({ branch, depth }) {
    const { app } = this;
    return [
      make("span", { class: "indent", style: `--indent:${(depth - 1) * INDENT}px` }),
      make("span", "twisty"),
      ...functionName(app, branch.id, app.palette.category(branch.category)),
      make("span", "name where", locationOf(app, branch.id)),
    ];
  }

  /** @param {TreeRow} row */
  #toggle(row) {
    row.fold.isOpen = !row.isOpen;
    this.#toggles++;
    this.app.store.refresh();
  }

  /** @param {boolean} isInward */
  #step(isInward) {
    const { rows } = this;
    const index = rows.findIndex(({ fold }) => fold === this.#cursor);
    const row = rows[index];
    if (row && hasChildren(row.branch) && row.isOpen !== isInward) this.#toggle(row);
    else if (!row || isInward) this.table.moveTo(index + 1);
    else if (row.depth > 1) this.table.moveTo(rows.findIndex(({ branch }) => branch === row.branch.parent));
    this.update();
  }

  /**
   * A runtime's frame on the way to main, with no cost of its own.
   * @param {Branch} branch
   */
  #isStartup(branch) {
    const { profile, state } = this.app;
    if (state.inverted || state.frames === "all" || branch.self(branch.forest.width)) return false;
    return Boolean(profile.functions.role[branch.id] & ROLE.startup);
  }

  /**
   * A search keeps the branches that lead to a match, and opens them.
   * @param {Branch} root
   * @param {Uint8Array | null} matches
   */
  #list(root, matches) {
    const { inverted, shape } = root.forest;
    const above = matches && !inverted ? this.#above(shape, matches) : null;
    /** @type {TreeRow[]} */
    const rows = [];
    const pending = [{ branch: root, fold: this.#folds[Number(inverted)], isFound: !matches, depth: 0 }];
    for (let next; (next = pending.pop());) {
      const { branch, fold, isFound, depth } = next;
      const isSkipped = branch === root || (depth === 1 && this.#isStartup(branch));
      const opensByDefault = above
        ? above[branch.nodes[0]] > 0
        : !inverted && branch.width >= root.width * OPEN_SHARE;
      const isOpen = isSkipped || (fold.isOpen ?? (opensByDefault && rows.length < MOST_ROWS_OPENED));
      if (!isSkipped) rows.push({ branch, fold, isOpen, depth });
      for (const child of isOpen ? branch.children.toReversed() : []) {
        const isChildFound = isFound || Boolean(matches?.[child.id]);
        if (!isChildFound && !above?.[child.nodes[0]]) continue;
        const childFold = fold.children.get(child.id) ?? { children: new Map() };
        fold.children.set(child.id, childFold);
        pending.push({
          branch: child,
          fold: childFold,
          isFound: isChildFound,
          depth: isSkipped ? 1 : depth + 1,
        });
      }
    }
    return rows;
  }
}
