// The colours of the data. They are in OKLCH, where one lightness looks equally light in any hue,
// so that the same text is legible on all of them. base.css has the colours of the page.

/** Hue, share of the full chroma, and extra lightness, in the order of src/tool/model/category.h. */
const CATEGORIES = [
  [78, 1, 0.015], // native code
  [198, 0.75, 0], // libraries
  [48, 0.85, -0.1], // kernel
  [18, 1, -0.02], // interpreted
  [150, 1, 0], // JIT code
  [128, 1, -0.075], // JIT compiling
  [302, 1, -0.02], // GC marking
  [335, 1, -0.02], // GC sweeping
  [290, 0.55, -0.05], // GC other
  [101, 0.95, 0.05], // allocation
  [254, 0.8, -0.01], // VM
  [250, 0.12, 0], // waiting
  [60, 0.2, -0.05], // profiler
];

/** Hue and strength of the states of src/tool/decode/modes/wall.c. Waiting is paler than running. */
const STATES = new Map(
  Object.entries({
    running: [152, 1.15],
    ready: [112, 0.6],
    gvl: [18, 0.7],
    gil: [18, 0.7],
    gc: [302, 0.7],
    io: [250, 0.6],
    lock: [68, 0.5],
    parked: [68, 0.15],
    child: [195, 0.4],
    sleep: [250, 0.1],
    idle: [250, 0],
    blocked: [330, 0.25],
  }),
);

const GREW = 22;
const SHRANK = 250;

const THEMES = {
  light: { lightness: 0.855, chroma: 0.092, mark: 0.755, quiet: 0.86, plain: "#e4e6eb", faded: "#eff0f3" },
  dark: { lightness: 0.735, chroma: 0.092, mark: 0.7, quiet: 0.44, plain: "#343944", faded: "#23272f" },
};

/** The text on a coloured box, in either theme. */
export const INK = "#14171d";

/**
 * From -1 to 1, and always the same for one name.
 * @param {string} name
 */
function scatter(name) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 0x01000193);
  return Math.imul(hash ^ (hash >>> 15), 0x85ebca6b) / 2 ** 31;
}

/** From OKLab's cone responses to linear sRGB, as CSS Color 4 defines it. */
const TO_RGB = [
  [4.0767416621, -3.3077115913, 0.2309699292],
  [-1.2684380046, 2.6097574011, -0.3413193965],
  [-0.0041960863, -0.7034186147, 1.707614701],
];

/**
 * As #rrggbb, which a canvas takes many times faster than CSS's own oklch().
 * @param {number} lightness
 * @param {number} chroma
 * @param {number} hue
 */
function oklch(lightness, chroma, hue) {
  const a = chroma * Math.cos((hue * Math.PI) / 180);
  const b = chroma * Math.sin((hue * Math.PI) / 180);
  const long = (lightness + 0.3963377774 * a + 0.2158037573 * b) ** 3;
  const medium = (lightness - 0.1055613458 * a - 0.0638541728 * b) ** 3;
  const short = (lightness - 0.0894841775 * a - 1.291485548 * b) ** 3;
  const channels = TO_RGB.map((row) => {
    const linear = Math.max(0, Math.min(1, row[0] * long + row[1] * medium + row[2] * short));
    const level = linear <= 0.0031308 ? 12.92 * linear : 1.055 * linear ** (1 / 2.4) - 0.055;
    return Math.round(255 * level)
      .toString(16)
      .padStart(2, "0");
  });
  return `#${channels.join("")}`;
}

export class Palette {
  /** @type {Map<number, string>} */
  #frames = new Map();

  /**
   * Reads the page's colours, so the theme must be in force.
   * @param {"light" | "dark"} name
   */
  constructor(name) {
    const style = getComputedStyle(document.documentElement);
    this.theme = THEMES[name];
    this.text = style.getPropertyValue("--text");
    this.muted = style.getPropertyValue("--muted");
    this.line = style.getPropertyValue("--line");
    this.accent = style.getPropertyValue("--accent");
  }

  /**
   * A frame's box. Neighbours of one category differ a little, so that the eye can follow them.
   * @param {number} category
   * @param {number} id
   * @param {string} name
   */
  frame(category, id, name) {
    const key = id * 256 + category;
    let color = this.#frames.get(key);
    if (!color) {
      const [hue, share, lighter] = CATEGORIES[category];
      const shift = scatter(name);
      color = oklch(
        this.theme.lightness + lighter + shift * 0.022,
        this.theme.chroma * share,
        hue + shift * 5,
      );
      this.#frames.set(key, color);
    }
    return color;
  }

  /** A stronger colour, for small marks that bear no text.
   * @param {number} category
   */
  category(category) {
    const [hue, share, lighter] = CATEGORIES[category];
    return oklch(this.theme.mark + lighter * 1.3, 0.125 * share, hue);
  }

  /** @param {string} name What a thread was doing. */
  state(name) {
    const [hue, share] = STATES.get(name) ?? [180 + scatter(name) * 180, 0.4];
    return oklch(share * this.theme.mark + (1 - share) * this.theme.quiet, 0.125 * share, hue);
  }

  /** @param {number} growth From -1, for all gone, to 1, for all new. */
  change(growth) {
    const strength = Math.sqrt(Math.abs(growth));
    const lightness = this.theme.lightness + 0.06 - 0.14 * strength;
    return oklch(lightness, 0.025 + 0.115 * strength, growth > 0 ? GREW : SHRANK);
  }
}
