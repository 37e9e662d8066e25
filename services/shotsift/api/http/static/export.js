// What the other views use to get material out.

export { exportBar } from "./export_bar.js";
export { cutBar, pointButtons, tintInCut } from "./export_cut.js";
export { pickButton } from "./export_picks.js";
