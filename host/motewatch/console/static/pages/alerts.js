import { get, post } from "../api.js";
import { h } from "../dom.js";
import { alertTable, button, card, choices, empty, heading } from "../parts.js";

const PAGE = 100;

export const load = ({ query }) => get("alerts", { state: query.state ?? "open", before: query.before, limit: PAGE });

export function view(alerts, status, route) {
  const state = route.query.state ?? "open";
  const ids = alerts.filter((alert) => !alert.acknowledged).map((alert) => alert.id);
  const all = button("Acknowledge these", () => post("alerts/acknowledge", { ids }), { disabled: !ids.length });
  const older = alerts.length === PAGE && `#/alerts?state=${state}&before=${alerts.at(-1).id}`;
  return [
    heading("Alerts", "One for each node's spell of trouble. It stays open until the trouble ends.", all),
    card(
      choices({ ...route, query: {} }, "state", ["open", "unacknowledged", "all"], state),
      null,
      alerts.length ? alertTable(alerts, status.time) : empty("There are none."),
      older && h("a.more", { href: older }, "Older alerts"),
    ),
  ];
}
