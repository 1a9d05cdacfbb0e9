// What the program's own code called, as chiri report --own gives it.
import { FUNCTION_FLAG, KIND, ROLE } from "./profile.js";
import { addTo } from "./totals.js";

/** @import { Model } from "./model.js" */

/**
 * The selected function's self, by the stack at which it left the program's own code. One stack
 * stands for all that have the same line and the same callee.
 * @param {Model} model
 */
export function callsOut({ profile, state, shape, value }) {
  const { stacks, frames, functions, samples } = profile;
  const functionAt = (/** @type {number} */ stack) => frames.function[stacks.frame[stack]];
  // For each stack: its last own frame, and the call from there.
  const [caller, callee] = [0, 1].map(() => new Int32Array(stacks.parent.length));
  for (let stack = 1; stack < caller.length; stack++) {
    const id = functionAt(stack);
    const known = callee[stacks.parent[stack]];
    const isOwn = functions.role[id] & ROLE.own;
    const isBetter = known
      ? functions.kind[id] === KIND.interpreted && functions.kind[functionAt(known)] !== KIND.interpreted
      : !(functions.flags[id] & FUNCTION_FLAG.plumbing) && !functions.name[id].endsWith("@plt");
    caller[stack] = isOwn ? stacks.frame[stack] : caller[stacks.parent[stack]];
    if (!isOwn) callee[stack] = isBetter ? stack : known;
  }
  /** @type {Map<number, number>} */
  const sums = new Map();
  /** @type {Map<string, number>} */
  const firsts = new Map();
  value.weights.forEach((weight, sample) => {
    const leaf = samples.stack[sample];
    if (!weight || !callee[leaf] || shape.function[shape.nodeOfStack[leaf]] !== state.selected) return;
    const key = `${frames.line[caller[leaf]]} ${functionAt(callee[leaf])}`;
    addTo(sums, firsts.get(key) ?? firsts.set(key, callee[leaf]).get(key) ?? 0, weight);
  });
  return { sums, callerOf: (/** @type {number} */ stack) => caller[stack], calleeOf: functionAt };
}
