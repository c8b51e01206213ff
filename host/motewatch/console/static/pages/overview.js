// Is the network under attack, where, and since when?

import { get } from "../api.js";
import { timelineChart } from "../charts.js";
import { h } from "../dom.js";
import { count, duration, moment, number, short, sum } from "../format.js";
import { networkMap } from "../map.js";
import {
  SPANS,
  acknowledgeButton,
  alertLink,
  alertPill,
  card,
  choices,
  empty,
  isAttack,
  notice,
  since,
} from "../parts.js";

const LISTED = 7;

export const load = (route) => Promise.all([get("map"), get("timeline", { span: route.query.span })]);

export function view([map, timeline], status, route) {
  const spans = choices(route, "span", SPANS, route.query.span ?? "hour");
  return [
    banner(status, map),
    h(".notices", status.misfit && notice("fault", status.misfit)),
    h(
      ".columns",
      card("Network", null, map.clusters.length ? networkMap(map) : empty("Heads appear here once they are flashed.")),
      card("Open alerts", h("a", { href: "#/alerts" }, "All alerts"), openAlerts(status)),
    ),
    card("Attack verdicts", spans, timelineChart(timeline)),
  ];
}

function banner(status, map) {
  const [tone, title, detail] = verdict(status, map);
  const reporting = status.heads.filter((head) => head.state === "reporting").length;
  const figure = (value, name) => h("div", h("b", value), h("span", name));
  return h(
    `section.banner.${tone}`,
    h("div", h("h1", h("i"), title), h("p", detail)),
    h(
      ".figures",
      figure(`${number(reporting)}/${number(status.heads.length)}`, "heads reporting"),
      figure(short(sum(map.clusters.map((cluster) => cluster.members))), "nodes"),
      figure(short(sum(Object.values(status.verdicts_last_hour))), "records, last hour"),
    ),
  );
}

// Quiet is good news only if all of the network can be seen.
function verdict(status, map) {
  if (!status.heads.length) return ["silent", "No heads yet", ["Run ", h("code", "motewatch flash"), " to add one."]];
  if (status.under_attack) return ["attack", "Under attack", whereAndWhen(status, map)];
  if (status.unattributed) {
    const verdicts = count(status.unattributed, "attack verdict");
    return ["attack", "Attacks were seen", `${verdicts} in the last hour, on records that name no node.`];
  }
  const reasons = [...status.blind, ...status.troubles];
  if (status.misfit) reasons.push("Accusations are held back while the model does not fit.");
  if (reasons.length) return ["fault", "Part of the network cannot be seen", reasons.join(" ")];
  return ["well", "No attack", "Every head is reporting, and none accuses a node."];
}

function whereAndWhen(status, map) {
  const clusters = map.clusters.filter((cluster) => cluster.troubled.attack);
  const names = clusters.map((cluster) => cluster.name ?? `cluster ${cluster.node}`);
  const where = names.length > 3 ? count(names.length, "cluster") : new Intl.ListFormat("en").format(names);
  const attackers = sum(clusters.map((cluster) => cluster.troubled.attack));
  const when = `${moment(status.since)} (${duration(status.time - status.since)})`;
  return attackers ? `${count(attackers, "attacker")} in ${where}, since ${when}.` : `Since ${when}.`;
}

function openAlerts(status) {
  const rank = (alert) => 2 * Boolean(alert.acknowledged) + !isAttack(alert);
  const alerts = [...status.alerts, ...status.silent].sort((one, other) => rank(one) - rank(other)).slice(0, LISTED);
  if (!alerts.length) return empty("Nothing needs your attention.");
  const row = (alert) =>
    h(
      "li",
      h("div", alertLink(alert), h("small", alertPill(alert), ` since ${since(alert)}`)),
      acknowledgeButton(alert),
    );
  const more = status.open_alerts - alerts.length;
  return [h("ul.alerts", alerts.map(row)), more > 0 && h("a.more", { href: "#/alerts" }, `and ${number(more)} more`)];
}
