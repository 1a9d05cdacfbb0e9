// The call tree by function, without its values: it changes only with the frames that are shown.
import { FUNCTION_FLAG, KIND, ROLE } from "./profile.js";

/** @import { Profile } from "./profile.js" */
/**
 * Nodes are numbered in preorder, so a node's descendants are those after it and before its `end`.
 * Node 0 is the root.
 * @typedef {object} Shape
 * @property {Int32Array} parent
 * @property {Int32Array} function
 * @property {Int32Array} end
 * @property {Int32Array} nodeOfStack
 * @property {Uint8Array} isLeafShown For each stack: its node stands for its own last frame.
 */

const SHOWN = 0;
const HIDDEN = 1;
const HIDDEN_ABOVE_INTERPRETED = 2;
const HIDDEN_AT_LEAF = 3;

/** Finds or adds the child of a node, in an open hash table. */
class NodeTable {
  count = 1;

  /** @param {number} capacity */
  constructor(capacity) {
    this.parent = new Int32Array(capacity);
    this.function = new Int32Array(capacity);
    this.slots = new Int32Array(2 ** Math.ceil(Math.log2(capacity * 1.5)));
  }

  /**
   * @param {number} parent
   * @param {number} id
   */
  child(parent, id) {
    const mask = this.slots.length - 1;
    const hash = Math.imul(Math.imul(parent, 0x9e3779b1) ^ id, 0x85ebca6b);
    let slot = (hash ^ (hash >>> 15)) & mask;
    for (let node; (node = this.slots[slot]); slot = (slot + 1) & mask) {
      if (this.parent[node] === parent && this.function[node] === id) return node;
    }
    this.parent[this.count] = parent;
    this.function[this.count] = id;
    this.slots[slot] = this.count;
    return this.count++;
  }
}

/**
 * @param {Profile} profile
 * @param {string} frames
 * @param {number[]} hide
 * @param {boolean} hidesAllocators
 */
function visibilities({ functions, hasEdgesOnly, language }, frames, hide, hidesAllocators) {
  const visibility = functions.kind.map((kind, id) => {
    if (hasEdgesOnly) return SHOWN;
    const isAboutInterpreted =
      kind === KIND.interpreted || (kind === KIND.pseudo && functions.name[id] !== "[kernel]");
    if (frames === language.keyword && !isAboutInterpreted) return HIDDEN;
    if (frames === "own" && !(functions.role[id] & ROLE.own)) return HIDDEN;
    if (frames === "native" && kind === KIND.interpreted) return HIDDEN;
    if (hidesAllocators && functions.flags[id] & FUNCTION_FLAG.allocator) return HIDDEN_AT_LEAF;
    return frames === "mixed" && functions.flags[id] & FUNCTION_FLAG.plumbing
      ? HIDDEN_ABOVE_INTERPRETED
      : SHOWN;
  });
  for (const id of hide) visibility[id] = HIDDEN;
  return visibility;
}

/**
 * @param {NodeTable} table
 * @param {Int32Array} nodeOfStack
 */
function inPreorder(table, nodeOfStack) {
  const { count } = table;
  const size = new Int32Array(count).fill(1);
  for (let node = count - 1; node > 0; node--) size[table.parent[node]] += size[node];
  const place = new Int32Array(count);
  const parent = new Int32Array(count);
  const functionOf = new Int32Array(count);
  // A node's end moves on as its children are placed.
  const end = new Int32Array(count).fill(1);
  for (let node = 1; node < count; node++) {
    const above = place[table.parent[node]];
    const here = (place[node] = end[above]);
    end[above] += size[node];
    end[here] = here + 1;
    parent[here] = above;
    functionOf[here] = table.function[node];
  }
  for (let stack = 0; stack < nodeOfStack.length; stack++) nodeOfStack[stack] = place[nodeOfStack[stack]];
  return { parent, function: functionOf, end, nodeOfStack };
}

/**
 * @param {Profile} profile
 * @param {string} frames
 * @param {number[]} hide
 * @param {boolean} hidesAllocators
 * @returns {Shape}
 */
export function buildShape(profile, frames, hide, hidesAllocators) {
  const { stacks, functions } = profile;
  const visibility = visibilities(profile, frames, hide, hidesAllocators);
  const count = stacks.parent.length;
  const table = new NodeTable(count * (visibility.includes(HIDDEN_ABOVE_INTERPRETED) ? 2 : 1) + 3);
  // Whether a frame shows can depend on what follows it, so each stack has three nodes: for when
  // native code follows, when interpreted code does, and when nothing does.
  const aboveNative = new Int32Array(count);
  const aboveInterpreted = new Int32Array(count);
  const atLeaf = new Int32Array(count);
  const isLeafShown = new Uint8Array(count);
  for (let stack = 1; stack < count; stack++) {
    const parent = stacks.parent[stack];
    const id = profile.frames.function[stacks.frame[stack]];
    const seen = visibility[id];
    const isInterpreted = functions.kind[id] === KIND.interpreted;
    const caller = isInterpreted ? aboveInterpreted[parent] : aboveNative[parent];
    const node = seen === HIDDEN ? caller : table.child(caller, id);
    aboveNative[stack] = node;
    if (seen === HIDDEN || seen === HIDDEN_ABOVE_INTERPRETED)
      aboveInterpreted[stack] = aboveInterpreted[parent];
    else
      aboveInterpreted[stack] =
        caller === aboveInterpreted[parent] ? node : table.child(aboveInterpreted[parent], id);
    isLeafShown[stack] = Number(seen !== HIDDEN && (seen !== HIDDEN_AT_LEAF || !atLeaf[parent]));
    atLeaf[stack] = isLeafShown[stack] ? node : isInterpreted ? caller : atLeaf[parent];
  }
  const { hidden, otherFrames, noStack, notOwn } = profile.placeholders;
  const rest = frames === profile.language.keyword && !hide.length ? otherFrames : hidden;
  const placeholder = table.child(0, frames === "own" ? notOwn : rest);
  for (let stack = 1; stack < count; stack++) atLeaf[stack] ||= placeholder;
  atLeaf[0] = table.child(0, noStack);
  return { ...inPreorder(table, atLeaf), isLeafShown };
}

/**
 * Marks the nodes that are, or lie beneath, a chosen function.
 * @param {Shape} shape
 * @param {Uint8Array} isChosen By function.
 */
export function nodesBeneath(shape, isChosen) {
  const marks = new Uint8Array(shape.parent.length);
  for (let node = 1; node < marks.length; node++) {
    marks[node] = marks[shape.parent[node]] | isChosen[shape.function[node]];
  }
  return marks;
}
