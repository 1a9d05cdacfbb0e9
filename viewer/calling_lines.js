// The interpreted lines that lead to a function, as chiri report --peek gives them.
import { memo } from "./memo.js";
import { FUNCTION_FLAG, KIND } from "./profile.js";
import { addTo } from "./totals.js";

/** @import { Model } from "./model.js" */
/** @import { Profile } from "./profile.js" */

/**
 * @param {Profile} profile
 * @param {number} frame
 */
export function placeOfFrame({ frames, functions, strings }, frame) {
  return `${strings[frames.file[frame]] || functions.file[frames.function[frame]]}:${frames.line[frame]}`;
}

/**
 * For each frame that is a line of the program, the first frame of that line; else 0. Methods such
 * as Integer#times are interpreted too, but their lines are not the program's.
 * @param {Profile} profile
 * @param {number[]} hide
 */
function linesOfFrames(profile, hide) {
  const { frames, functions } = profile;
  /** @type {Map<string, number>} */
  const firsts = new Map();
  return frames.function.map((id, frame) => {
    const isOwn =
      functions.kind[id] === KIND.interpreted && !functions.file[id].startsWith(profile.language.builtIn);
    if (!isOwn || !frames.line[frame] || hide.includes(id)) return 0;
    const key = `${id} ${placeOfFrame(profile, frame)}`;
    return firsts.get(key) ?? firsts.set(key, frame).get(key) ?? 0;
  });
}

const rememberedLines = memo(linesOfFrames);

/**
 * The selected function's total, by the frame of the nearest such line above it.
 * @param {Model} model
 */
export function callingLines({ profile, state, shape, value, beneathSelected }) {
  const { stacks, frames, functions, samples } = profile;
  const lineOfFrame = rememberedLines(profile, state.hide);
  // For each stack: its last line, the last call of the function on it, and its last interpreted frame.
  const [line, call, interpreted] = [0, 1, 2].map(() => new Int32Array(stacks.parent.length));
  for (let stack = 1; stack < line.length; stack++) {
    const parent = stacks.parent[stack];
    const id = frames.function[stacks.frame[stack]];
    line[stack] = lineOfFrame[stacks.frame[stack]] || line[parent];
    call[stack] = id === state.selected ? stack : call[parent];
    interpreted[stack] = functions.kind[id] === KIND.interpreted ? stack : interpreted[parent];
  }
  const isHiddenAboveInterpreted =
    state.frames === "mixed" && functions.flags[state.selected] & FUNCTION_FLAG.plumbing;
  /** @type {Map<number, number>} */
  const sums = new Map();
  const countedFor = new Int32Array(lineOfFrame.length).fill(-1);
  value.weights.forEach((weight, sample) => {
    const leaf = samples.stack[sample];
    if (!weight || !beneathSelected[shape.nodeOfStack[leaf]]) return;
    const top = isHiddenAboveInterpreted ? interpreted[leaf] : 0;
    for (let stack = call[leaf]; stack > top; stack = call[stacks.parent[stack]]) {
      const frame = line[stacks.parent[stack]];
      if (frame && countedFor[frame] !== sample) addTo(sums, frame, weight);
      countedFor[frame] = sample;
    }
  });
  return sums;
}
