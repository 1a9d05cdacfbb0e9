// Where the viewer starts.
import { fill, placeholder } from "./dom.js";
import { Page } from "./page.js";
import { readProfile } from "./profile.js";
import { unpack } from "./unpack.js";

async function start() {
  const data = await unpack(document.getElementById("profile")?.textContent ?? "");
  new Page(readProfile(data), data.start);
}

start().catch((error) => {
  const advice =
    "Write it again with chiri view, and open it in Firefox 115, Chrome 111, Safari 16.4 or later.";
  fill(document.body, placeholder("This report cannot be read", `${error}. ${advice}`));
  throw error;
});
