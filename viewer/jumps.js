// The arrows beside the assembly.

/** @import { Line } from "./listing.js" */
/** @typedef {{from: number, to: number, top: number, bottom: number, lane: number}} Arrow */

const LANES = 6;
const LANE_WIDTH = 6;
const SVG = "http://www.w3.org/2000/svg";

export const GUTTER_WIDTH = LANES * LANE_WIDTH + 8;

/**
 * Short jumps get the inner lanes; one for which no lane is free has no arrow.
 * @param {Line[]} lines
 * @returns {Arrow[]}
 */
export function routeJumps(lines) {
  const arrows = lines.flatMap(({ jump: to }, from) =>
    to === undefined ? [] : [{ from, to, top: Math.min(from, to), bottom: Math.max(from, to), lane: -1 }],
  );
  const lanes = Array.from({ length: LANES }, () => new Uint8Array(lines.length));
  for (const arrow of arrows.sort((a, b) => a.bottom - a.top - (b.bottom - b.top))) {
    arrow.lane = lanes.findIndex((taken) => !taken.subarray(arrow.top, arrow.bottom + 1).includes(1));
    lanes[arrow.lane]?.fill(1, arrow.top, arrow.bottom + 1);
  }
  return arrows.filter(({ lane }) => lane >= 0);
}

/**
 * One row's slice of the arrows. Those from or to the row `current` stand out.
 * @param {Arrow[]} arrows
 * @param {number} row
 * @param {number} current
 * @param {number} height
 */
export function drawJumps(arrows, row, current, height) {
  const drawing = document.createElementNS(SVG, "svg");
  drawing.setAttribute("class", "jumps");
  drawing.setAttribute("width", String(GUTTER_WIDTH));
  drawing.setAttribute("height", String(height));
  const [tip, middle] = [GUTTER_WIDTH - 1, Math.floor(height / 2) + 0.5];
  for (const { from, to, top, bottom, lane } of arrows) {
    if (row < top || row > bottom) continue;
    const x = (LANES - lane - 1) * LANE_WIDTH + 2.5;
    const course =
      row === top || row === bottom
        ? `M${x} ${row === top ? height : 0}V${middle}H${tip}`
        : `M${x} 0V${height}`;
    const path = drawing.appendChild(document.createElementNS(SVG, "path"));
    path.setAttribute("d", row === to ? `${course}m-3 -3l3 3l-3 3` : course);
    if (from === current || to === current) path.setAttribute("class", "current");
  }
  return drawing;
}
