// The tree that the flame graph and the call tree show. Children are made when they are first
// asked for, so the cost follows what is on the screen, and inverting costs no second tree.

/** @import { Shape } from "./shape.js" */
/** @import { Sums } from "./totals.js" */
/**
 * @typedef {object} Forest What all the branches of one tree share. The sums are by node.
 * @property {Shape} shape
 * @property {boolean} inverted
 * @property {Sums} value
 * @property {Sums} width What sizes and orders the branches; never negative.
 * @property {Sums | null} before
 * @property {Sums | null} calls
 * @property {{ofNode: Uint8Array, ofFunction: Uint8Array}} categories
 */

export class Branch {
  /** @type {Branch[] | null} */
  #children = null;
  /** Where it starts, in the terms of `width`. */
  left = 0;
  width = 0;
  /** The nodes that it stands for: one, unless the tree is inverted. */
  nodes = /** @type {number[]} */ ([]);
  /** In an inverted tree, the leaf from which each of `nodes` was reached. */
  leaves = /** @type {number[]} */ ([]);

  /**
   * @param {Forest} forest
   * @param {Branch | null} parent
   * @param {number} id Its function.
   */
  constructor(forest, parent, id) {
    this.forest = forest;
    this.parent = parent;
    this.id = id;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
  }

  /** @param {Forest} forest */
  static root(forest) {
    return Object.assign(new Branch(forest, null, -1), { nodes: [0], width: forest.width.total[0] });
  }

  get category() {
    const { categories, inverted } = this.forest;
    return inverted ? categories.ofFunction[this.id] : categories.ofNode[this.nodes[0]];
  }

  /** The widest first.
   * @returns {Branch[]}
   */
  get children() {
    if (this.#children) return this.#children;
    const children = this.forest.inverted ? this.#callers() : this.#callees();
    children.sort((a, b) => b.width - a.width || a.id - b.id);
    let left = this.left;
    for (const child of children) {
      child.left = left;
      left += child.width;
    }
    return (this.#children = children);
  }

  /** The functions from the root down to it. */
  get path() {
    const path = [];
    for (let branch = /** @type {Branch} */ (this); branch.parent; branch = branch.parent)
      path.push(branch.id);
    return path.reverse();
  }

  /** Goes as far along the path as the tree does.
   * @param {number[]} path
   */
  follow(path) {
    let branch = /** @type {Branch} */ (this);
    for (const id of path) {
      const child = branch.children.find((other) => other.id === id);
      if (!child) break;
      branch = child;
    }
    return branch;
  }

  /** @param {Sums} sums */
  total(sums) {
    if (!this.forest.inverted || !this.parent) return sums.total[this.nodes[0]];
    return this.leaves.reduce((total, leaf) => total + sums.self[leaf], 0);
  }

  /** @param {Sums} sums */
  self(sums) {
    if (!this.forest.inverted) return sums.self[this.nodes[0]];
    return this.depth === 1 ? this.total(sums) : 0;
  }

  /** The calls of its function; when inverted, of the leaf's function by way of this caller. */
  get calls() {
    const { calls, inverted } = this.forest;
    if (!calls || !this.parent) return 0;
    return inverted ? this.total(calls) : this.self(calls);
  }

  #callees() {
    const { shape, width } = this.forest;
    const children = [];
    for (let node = this.nodes[0] + 1; node < shape.end[this.nodes[0]]; node = shape.end[node]) {
      if (!width.total[node]) continue;
      const child = new Branch(this.forest, this, shape.function[node]);
      child.nodes.push(node);
      child.width = width.total[node];
      children.push(child);
    }
    return children;
  }

  #callers() {
    const { shape, width } = this.forest;
    /** @type {Map<number, Branch>} */
    const children = new Map();
    const add = (/** @type {number} */ node, /** @type {number} */ leaf) => {
      if (!node || !width.self[leaf]) return;
      const id = shape.function[node];
      let child = children.get(id);
      if (!child) children.set(id, (child = new Branch(this.forest, this, id)));
      child.nodes.push(node);
      child.leaves.push(leaf);
      child.width += width.self[leaf];
    };
    if (this.parent) this.nodes.forEach((node, i) => add(shape.parent[node], this.leaves[i]));
    else for (let node = 1; node < shape.parent.length; node++) add(node, node);
    return [...children.values()];
  }
}
