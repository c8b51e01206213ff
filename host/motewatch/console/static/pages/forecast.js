import { get } from "../api.js";
import { h } from "../dom.js";
import { duration, moment, number, percent } from "../format.js";
import { card, empty, heading, meter, nodeLink, notice, table } from "../parts.js";

const LISTED = 100;

export const load = () => get("forecast");
export const isBusy = (job) => job?.running;

export function view({ running, result, error, finished }, status) {
  const note = "Each cluster's risk of an attack in the next window, learned together with clusters like it.";
  const waiting = running ? "Working it out…" : "There is no history to forecast from yet.";
  return [
    heading("Forecast", note),
    h(".notices", error && notice("fault", error)),
    card(
      result?.window ? `The next ${duration(result.window)}` : "The next window",
      finished && h("span.quiet", running ? "Updating…" : `Worked out at ${moment(finished)}`),
      result?.regions.length ? regionTable(result.regions, status) : empty(waiting),
      result?.regions.length > LISTED &&
        h("p.more.quiet", `and ${number(result.regions.length - LISTED)} at lower risk`),
    ),
  ];
}

function regionTable(regions, status) {
  const link = (region) =>
    nodeLink(status.heads.find((head) => String(head.node) === region) ?? { node: region }, "Cluster");
  const tone = (risk) => (risk >= 0.5 ? "attack" : risk >= 0.2 ? "fault" : "well");
  const rows = regions.slice(0, LISTED).map((each) => [
    link(each.region),
    each.risk === null
      ? h("span.quiet.wrap", each.note)
      : h(".risk", meter(each.risk, tone(each.risk)), h("b", percent(each.risk))),
    percent(each.intrusion, 1) + (each.estimated ? " (estimated)" : ""),
    each.method ?? "–",
    each.method ? `${percent(each.error)} of ${number(each.validated_windows)} windows` : "–",
    each.similar
      .slice(0, 4)
      .map(({ region }) => region)
      .join(", "),
  ]);
  return table(
    ["Cluster", "Risk", "~#Attack verdicts now", "~Method", "~#Wrong in validation", "~Similar clusters"],
    rows,
  );
}
