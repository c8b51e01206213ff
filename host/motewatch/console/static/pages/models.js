// Retraining, comparing a candidate with the deployed model, and rolling it out.

import { get, post } from "../api.js";
import { h } from "../dom.js";
import { capital, count, moment, number, percent } from "../format.js";
import { button, card, empty, headLink, heading, meter, notice, pill, table } from "../parts.js";

const TONES = {
  done: "well",
  failed: "attack",
  running: "busy",
  sending: "busy",
  waiting: "silent",
  replaced: "silent",
};
const ROWS = { old: "On the original data", earlier: "On earlier labels", new: "On new labels" };

export const load = () => get("models");

export const isBusy = (models) =>
  models && (models.retraining.running || models.learning_rules.running || models.rollout?.state === "running");

export function view({ versions, retraining, rollout, learning_rules: rules }, status, route) {
  const retrained = versions.filter((each) => each.retrained);
  const compared = retrained.find((each) => String(each.version) === route.query.version) ?? retrained[0];
  const note = retraining.automatic
    ? "The sink retrains and rolls out by itself when enough labels are in."
    : "Retrain on your labels, compare, and then roll out.";
  return [
    heading(
      "Models",
      note,
      button(rules.running ? "Learning rules…" : "Learn rules", () => post("rules"), {
        disabled: rules.running,
        title: "Rules explain alerts. They are not sent to heads unless you roll them out.",
      }),
      button(retraining.running ? "Retraining…" : "Retrain", () => post("retrain"), {
        disabled: retraining.running,
        class: "primary",
      }),
    ),
    h(
      ".notices",
      retraining.running && notice("busy", "Retraining. Detection goes on meanwhile, and you may leave this page."),
      [retraining, rules].map((job) => !job.running && job.error && notice("attack", job.error)),
      !rules.running &&
        rules.result &&
        notice("well", `Version ${rules.result} is a rule set. It now explains alerts on each node's page.`),
    ),
    h(".stack", rollout && rolloutCard(rollout), compared && comparisonCard(compared, status)),
    card(
      "Versions",
      null,
      versions.length ? versionTable(versions, status) : empty("Label some records, then retrain to make the first."),
    ),
  ];
}

function rollOutButton({ version, heads, retrained, promoted }, status, style) {
  if (heads >= status.heads.length) return null;
  const warning = retrained && !promoted ? " It was not promoted: read why above." : "";
  const question = `Send version ${version} to ${count(status.heads.length, "head")}? One goes first.${warning}`;
  return button("Roll out", () => confirm(question) && post("rollouts", { version }), { class: style });
}

function comparisonCard(candidate, status) {
  const { version, baseline, promoted, rows } = candidate;
  return card(
    baseline ? `Version ${version} against version ${baseline}` : `Version ${version}`,
    [
      promoted ? pill("well", "Promoted") : pill("attack", "Not promoted"),
      rollOutButton(candidate, status, promoted ? "primary" : ""),
    ],
    h(
      "p.quiet",
      `Trained on ${count(rows.original, "original row")} and ${count(rows.labels, "label")}. Scores are in int8, on held-out rows.`,
    ),
    h(
      ".notices",
      candidate.reasons.map((text) => notice("attack", text)),
      candidate.remarks.map((text) => notice("fault", text)),
    ),
    h(
      ".halves",
      candidate.comparison.map((part) => comparison(part, baseline, version)),
    ),
  );
}

function comparison({ rows, count: size, macro_f1: macro, false_alarm_rate: alarms, classes }, baseline, version) {
  const line = (name, many, [before, after], isWorse, sign = 1) => [
    name,
    many,
    percent(before, 1),
    h("b", percent(after, 1)),
    change(before, after, isWorse, sign),
  ];
  return h(
    "div",
    h("h3", ROWS[rows]),
    table(
      ["F1", "~#Rows", baseline ? `#Version ${baseline}` : "#Before", `#Version ${version}`, "#Change"],
      [
        ...classes.map((each) => line(each.name, number(each.rows), each.f1, each.worse)),
        line(h("b", "Macro-F1"), number(size), macro, false),
        line(h("b", "False alarms"), "", alarms, false, -1),
      ],
    ),
  );
}

function change(before, after, isWorse, sign) {
  if (before === null || after === null) return "";
  const points = Math.round(1000 * (after - before)) / 10;
  const text = `${points > 0 ? "+" : points < 0 ? "−" : ""}${Math.abs(points).toFixed(1)}`;
  return isWorse ? pill("attack", `${text} worse`) : h(sign * points > 0 ? "span.better" : "span.quiet", text);
}

function rolloutCard({ model, ordered, state, heads }) {
  const done = heads.filter((head) => head.state === "done").length;
  const notable =
    heads.length <= 8 ? heads : heads.filter((head) => ["failed", "sending"].includes(head.state)).slice(0, 20);
  const rows = notable.map((head) => [
    headLink(head.head),
    pill(TONES[head.state], capital(head.state)),
    head.detail ?? "",
  ]);
  return card(
    `Rollout of version ${model}`,
    pill(TONES[state], capital(state)),
    h("p.quiet", `${number(done)} of ${count(heads.length, "head")} took it. Ordered at ${moment(ordered)}.`),
    meter(done / heads.length, TONES[state]),
    state !== "done" && rows.length > 0 && table(["Head", "State", "Detail"], rows),
  );
}

function versionTable(versions, status) {
  const origin = (each) =>
    each.retrained
      ? h(
          "a",
          { href: `#/models?version=${each.version}` },
          each.promoted ? "Retrained, promoted" : "Retrained, not promoted",
        )
      : each.explains
        ? "Rules, learned here"
        : "From a file";
  const rows = versions.map((each) => [
    h("b", each.version),
    moment(each.added),
    origin(each),
    each.classes.join(", "),
    each.heads ? pill("well", count(each.heads, "head")) : "–",
    rollOutButton(each, status, "small"),
  ]);
  return table(["Version", "~Since", "Origin", "~Classes", "Runs on", "#"], rows);
}
