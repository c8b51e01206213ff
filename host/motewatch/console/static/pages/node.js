// One node: why it is accused, and what it has reported. For a head, its health and its cluster.

import { get, post } from "../api.js";
import { readingsChart, timelineChart } from "../charts.js";
import { h } from "../dom.js";
import { cell, count, duration, kilobytes, moment, number, percent, titled } from "../format.js";
import { networkMap } from "../map.js";
import {
  SPANS,
  act,
  alertName,
  alertPill,
  alertTable,
  card,
  choices,
  empty,
  facts,
  headLink,
  heading,
  notice,
  pill,
  since,
  table,
  toast,
  values,
} from "../parts.js";
import { fitPill, lastHeard, modelName, statePill } from "./heads.js";

const ROLES = { head: "It judges the nodes of its cluster", member: "Member", relay: "Relay" };

export async function load({ id, query }) {
  const path = `nodes/${encodeURIComponent(id)}`;
  const node = await get(path);
  const scope = node.role === "head" ? { head: id } : { node: id };
  const [alerts, timeline, records, readings, map] = await Promise.all([
    get("alerts", { ...scope, limit: 12 }),
    get("timeline", { ...scope, span: query.span }),
    get(`${path}/records`, { limit: 12 }),
    get(`${path}/readings`, { span: query.span }),
    scope.head && get("map", scope),
  ]);
  const chosen = query.alert ?? (scope.node && alerts.find((alert) => alert.record)?.id);
  const explained = chosen && (await get(`alerts/${encodeURIComponent(chosen)}`));
  return { node, alerts, timeline, records, readings, map, explained };
}

export function view({ node, alerts, timeline, records, readings, map, explained }, status, route) {
  const head = status.heads.find((each) => each.node === node.node);
  const open = alerts.filter((alert) => !alert.ended && alert.node === node.node);
  const about = [
    ROLES[node.role] ?? "Known from its head's reports",
    node.head && [" · watched by ", headLink(node.head)],
  ];
  const spans = choices(route, "span", SPANS, route.query.span ?? "hour");
  return [
    heading(
      titled(node.role === "head" ? "Head" : "Node", node),
      about,
      node.revoked && pill("silent", "Revoked"),
      open.map(alertPill),
    ),
    h(".notices", head?.fit?.text && notice("fault", head.fit.text)),
    head &&
      map.clusters.length > 0 &&
      h(".columns", card("Cluster", null, networkMap(map)), health(head, node, status.time)),
    explained?.values && explanation(explained),
    card("Attack verdicts", spans, timelineChart(timeline)),
    readings.channels.map(({ name, points }) => card(`Readings: ${name}`, null, readingsChart(readings, points))),
    card("Alerts", null, alerts.length ? alertTable(alerts, status.time) : empty("There are none.")),
    (!head || records.length > 0) && recordsCard(node, records),
  ];
}

function health(head, node, now) {
  const { health } = head;
  const starts = node.starts
    .slice(0, 3)
    .map((start) => h("li", `${moment(start.time)}: ${start.fault ?? start.cause}`));
  return card(
    "Health",
    statePill(head),
    facts([
      ["Board", head.board],
      ["Model", [modelName(head), " ", head.fit && fitPill(head)]],
      ["Last heard", lastHeard(head, now)],
      ["Records judged", number(head.records)],
      health && ["Uptime", duration(health.uptime)],
      health && ["Free heap", `${kilobytes(health.free_heap)} (the model takes ${kilobytes(health.model_heap)})`],
      health && ["Free flash", kilobytes(health.free_flash)],
      health && [
        "Lost from a full queue",
        `${count(health.lost_alerts, "alert")}, ${count(health.lost_samples, "sample")}`,
      ],
      health && ["Frames refused", `${number(health.forged)} forged, ${number(health.replayed)} replayed`],
      starts.length > 0 && ["Latest starts", h("ul", starts)],
    ]),
  );
}

function explanation(alert) {
  const marked = (alert.rules ?? []).flatMap((rule) =>
    rule.conditions.filter((each) => each.met).map((each) => each.column),
  );
  const lacking = alert.rules
    ? empty("No rule comes near this record.")
    : empty("The site has no rules to explain it with. ", h("a", { href: "#/models" }, "Learn them under Models"), ".");
  return card(
    `Why ${alertName(alert)}?`,
    h("span.quiet", `Raised at ${since(alert)} by model ${alert.model}`),
    h(
      ".halves",
      h(
        "div",
        h("h3", "Rules that the record meets best"),
        alert.rules?.length ? h("ul.rules", alert.rules.map(rule)) : lacking,
      ),
      h("div", h("h3", "The record that raised it"), values(alert.values, marked)),
    ),
  );
}

function rule({ conditions, label, confidence, support }) {
  const condition = ({ text, met }) => h(met ? "code.met" : "code.unmet", { title: met ? "Met" : "Not met" }, text);
  return h(
    "li",
    h("div", conditions.map(condition)),
    h("small", "→ ", h("b", label), ` with ${percent(confidence)} confidence, ${percent(support, 1)} support`),
  );
}

function recordsCard(node, records) {
  if (!records.length) return card("Records", null, empty("Its head has sent none up. Heads send only a sample."));
  const columns = Object.keys(records[0].values);
  const rows = records.map((record) => [
    moment(record.time),
    record.verdict ?? "–",
    record.label ? h("b", record.label) : "–",
    record.reason,
    ...columns.map((name) => cell(record.values[name] ?? null)),
  ]);
  return card(
    "Latest records",
    h("a", { href: `#/label?node=${node.node}` }, "Label one by one"),
    table(["Time", "Verdict", "Label", "Sent as", ...columns.map((name) => `#${name.replaceAll("~", "∼")}`)], rows),
    spanForm(node),
  );
}

function spanForm(node) {
  const submit = async ({ target: form }) => {
    const done = await post("labels/span", { node: node.node, ...Object.fromEntries(new FormData(form)) });
    toast([`Labelled ${count(done.labelled, "record")}.`, ...done.notes].join(" "));
    form.reset();
  };
  const field = (words, name, placeholder, required) => h("label", words, h("input", { name, placeholder, required }));
  return h(
    "form.sentence",
    { onsubmit: act(submit) },
    field("This node was", "label", "class", true),
    field("from", "since", "14:00 or 2h ago", true),
    field("until", "until", "now", false),
    h("button", "Label the span"),
  );
}
