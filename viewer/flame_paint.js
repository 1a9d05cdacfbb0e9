// Laying out and painting the part of the flame graph that is on the screen.
import { INK } from "./colors.js";
import { changeOf, figuresOfBranch } from "./figures.js";
import { foldTemplates, formatGrowth } from "./format.js";

/** @import { App } from "./app.js" */
/** @import { Branch } from "./branch.js" */
/** @typedef {{left: number, right: number}} Span In shares of the root's width. */
/**
 * @typedef {object} Box
 * @property {Branch} branch
 * @property {number} x
 * @property {number} width
 * @property {boolean} isRemainder It stands for `branch` and its narrower siblings.
 */

export const ROW = 20;
const NARROWEST = 1;
const NARROWEST_ROUNDED = 8;
const NARROWEST_WITH_TEXT = 26;
const PADDING = 5;
const TELLING_CHARACTERS = 8;
/** Up to the last separator that comes before any arguments. A file's name has none but its offset. */
const QUALIFIER = /^[\w.-]{1,200}(?=\+0x)|^(?:block in )?[\w:./-]{1,200}(?=#|::\w|\.[\w(]+(?![\w.]))/;

/**
 * The boxes down to `lastDepth`; the cost follows their number, not the size of the tree.
 * @param {Branch} root
 * @param {Span} span
 * @param {number} pixels
 * @param {number} lastDepth
 */
export function layOut(root, span, pixels, lastDepth) {
  const scale = pixels / ((span.right - span.left) * root.width);
  const origin = span.left * root.width;
  /** @type {Box[]} */
  const boxes = [];
  /** @type {(branch: Branch, right: number, isRemainder: boolean) => void} */
  const place = (branch, right, isRemainder) => {
    const x = Math.max(0, (branch.left - origin) * scale);
    const width = Math.min(pixels, (right - origin) * scale) - x;
    if (width > 0.25) boxes.push({ branch, x, width, isRemainder });
  };
  place(root, root.width, false);
  // The list grows as it is walked, which gives the boxes row by row.
  for (const { branch, isRemainder } of boxes) {
    if (isRemainder || branch.depth >= lastDepth) continue;
    const { children } = branch;
    for (const child of children) {
      const last = child.width * scale < NARROWEST ? children[children.length - 1] : child;
      place(child, last.left + last.width, child.width * scale < NARROWEST);
      if (last !== child) break;
    }
  }
  return boxes;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} room
 */
function shorten(context, text, room) {
  // No character is much narrower than 3 pixels, and names can be kilobytes long.
  let shown = text.slice(0, Math.ceil(room / 3));
  let width = context.measureText(shown).width;
  if (shown === text && width <= room) return text;
  do {
    shown = shown.slice(0, Math.min(shown.length - 1, Math.floor((shown.length * room) / width)));
    width = context.measureText(`${shown}…`).width;
  } while (shown.length > 1 && width > room);
  return shown.length > 1 ? `${shown.replace(/[\ud800-\udbff]$/, "")}…` : "";
}

/**
 * Neighbours tend to share a namespace, a class or a library, so that goes first, after templates' arguments.
 * @param {CanvasRenderingContext2D} context
 * @param {string} fullName
 * @param {number} room
 */
function fitName(context, fullName, room) {
  if (shorten(context, fullName, room) === fullName) return fullName;
  const name = foldTemplates(fullName, 0);
  const whole = shorten(context, name, room);
  const qualifier = whole === name ? undefined : QUALIFIER.exec(name)?.[0];
  if (!qualifier || whole.length - qualifier.length > TELLING_CHARACTERS) return whole;
  const rest = shorten(context, `…${name.slice(qualifier.length)}`, room);
  return rest.length > TELLING_CHARACTERS / 2 ? rest : whole;
}

/**
 * @param {App} app
 * @param {Branch} branch
 */
function colorOf({ model, palette, profile }, branch) {
  if (profile.isComparison) {
    const change = changeOf(figuresOfBranch(branch), "total");
    const { before, after } = change;
    if (model.isNoise(change)) return palette.theme.plain;
    const growth = (after - before) / Math.max(Math.abs(after), Math.abs(before));
    return palette.change(Math.max(-1, Math.min(1, growth)));
  }
  return branch.parent
    ? palette.frame(branch.category, branch.id, profile.functions.name[branch.id])
    : palette.theme.plain;
}

/**
 * @param {App} app
 * @param {Branch} branch
 */
export function nameOf({ profile }, branch) {
  return branch.parent ? profile.functions.name[branch.id] : "All";
}

/**
 * @param {App} app
 * @param {CanvasRenderingContext2D} context
 * @param {Box} box
 * @param {number} y
 */
function paintText(app, context, { branch, x, width }, y) {
  const room = width - 2 * PADDING;
  const name = fitName(context, nameOf(app, branch), room);
  context.fillText(name, x + PADDING, y + ROW / 2);
  if (width < 120) return;
  const { total, totalBefore } = figuresOfBranch(branch);
  const value = app.profile.isComparison ? formatGrowth(totalBefore, total) : app.model.format(total);
  const valueWidth = context.measureText(value).width;
  if (context.measureText(name).width + valueWidth + 16 > room) return;
  context.globalAlpha *= 0.65;
  context.fillText(value, x + width - PADDING - 1 - valueWidth, y + ROW / 2);
}

/**
 * @param {App} app
 * @param {CanvasRenderingContext2D} context
 * @param {Box[]} boxes
 * @param {{top: number, height: number, zoomDepth: number}} view
 */
export function paint(app, context, boxes, { top, height, zoomDepth }) {
  const { palette, state } = app;
  const { matches } = app.model;
  const ratio = devicePixelRatio;
  const snap = (/** @type {number} */ x) => Math.round(x * ratio) / ratio;
  for (const box of boxes) {
    const { branch, isRemainder } = box;
    const y = branch.depth * ROW - top;
    if (y < -ROW || y > height) continue;
    const x = snap(box.x);
    const width = Math.max(0.5, snap(box.x + box.width) - x - (box.width > 3 ? 1 : 0.5));
    const isFaded = Boolean(matches && (isRemainder || !matches[branch.id]));
    const isAboveZoom = branch.depth < zoomDepth;
    context.globalAlpha = isRemainder || isAboveZoom ? 0.42 : 1;
    const color = isFaded ? palette.theme.faded : colorOf(app, branch);
    context.fillStyle = color;
    if (width < NARROWEST_ROUNDED) context.fillRect(x, y, width, ROW - 1);
    else {
      context.beginPath();
      context.roundRect(x, y, width, ROW - 1, 2.5);
      context.fill();
    }
    if (isRemainder) continue;
    if (branch.parent && branch.id === state.selected && width > 2) {
      context.strokeStyle = palette.text;
      context.beginPath();
      context.roundRect(x + 0.5, y + 0.5, width - 1, ROW - 2, 2);
      context.stroke();
    }
    if (width < NARROWEST_WITH_TEXT) continue;
    context.globalAlpha = isAboveZoom ? 0.8 : 1;
    context.fillStyle = isFaded
      ? palette.muted
      : isAboveZoom || color === palette.theme.plain
        ? palette.text
        : INK;
    paintText(app, context, box, y);
  }
  context.globalAlpha = 1;
}
