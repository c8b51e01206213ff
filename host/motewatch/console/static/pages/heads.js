import { h } from "../dom.js";
import { capital, count, duration, kilobytes, number } from "../format.js";
import { card, empty, heading, nodeLink, pill, table } from "../parts.js";

const PAGE = 250;
const FITS = { fits: ["well", "Fits"], drifting: ["fault", "Drifting"], misfit: ["attack", "Does not fit"] };

export const load = async () => ({});

export const statePill = (head) => pill(head.state === "reporting" ? "well" : "fault", capital(head.state));
export const modelName = (head) => (head.model ? `Version ${head.model}` : "None: collecting");
export const fitPill = (head) => (FITS[head.fit?.state] ? pill(...FITS[head.fit.state]) : "–");
export const lastHeard = (head, now) => (head.heard ? `${duration(now - head.heard)} ago` : "never");

export function view(_, status, route) {
  const isWell = (head) => head.state === "reporting" && !head.fit?.text;
  const from = Number(route.query.from ?? 0);
  const heads = status.heads.toSorted((one, other) => isWell(one) - isWell(other)).slice(from, from + PAGE);
  const rows = heads.map((head) => [
    nodeLink(head, "Head"),
    statePill(head),
    lastHeard(head, status.time),
    head.board,
    modelName(head),
    fitPill(head),
    number(head.members),
    head.health ? kilobytes(head.health.free_heap) : "–",
    head.health ? duration(head.health.uptime) : "–",
    number(head.resets),
  ]);
  const titles = [
    "Head",
    "State",
    "~Last heard",
    "~Board",
    "Model",
    "~Fit",
    "~#Members",
    "~#Free heap",
    "~#Uptime",
    "~#Resets",
  ];
  const drops = Object.entries(status.dropped_frames).map(([cause, frames]) => `${number(frames)} ${cause}`);
  return [
    heading("Heads", "The boards that judge their clusters. Those that need attention come first."),
    card(
      count(status.heads.length, "head"),
      drops.length > 0 && h("span.quiet", `Frames dropped by the sink: ${drops.join(", ")}`),
      heads.length ? table(titles, rows) : empty("Run ", h("code", "motewatch flash"), " to add one."),
      from + PAGE < status.heads.length && h("a.more", { href: `#/heads?from=${from + PAGE}` }, "More heads"),
    ),
  ];
}
