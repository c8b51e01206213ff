import { download, get } from "../api.js";
import { h } from "../dom.js";
import { button, card, facts, heading, table, toast } from "../parts.js";

const MAIN = {
  alerts: "Each node's spells of trouble",
  records: "What the heads sent up, with verdicts and labels",
  readings: "Sensor values",
  timeline: "Verdicts by class, by the minute and the hour",
  boards: "The fleet",
};

export const load = () => get("tables");

export function view(names) {
  const save = (name, ending) => async () => {
    toast(`Preparing ${name}.${ending}…`);
    await download(`${name}.${ending}`);
  };
  const row = (name) => [
    h("code", name),
    MAIN[name] ?? "",
    [
      button("CSV", save(name, "csv"), { class: "small" }),
      " ",
      button("Parquet", save(name, "parquet"), { class: "small" }),
    ],
  ];
  const address = (path) => h("code", new URL(path, location).href);
  return [
    heading("Data", "Feeds for your own tools, and every table as a file. None holds a key or a password."),
    card(
      "Feeds",
      null,
      facts([
        ["Alerts as EVE JSON lines", [h("code", "eve.json"), " in the site's folder"]],
        ["Prometheus", address("metrics")],
        ["JSON API", address("api/openapi.json")],
        ["Token for both", [h("code", "console.token"), " in the site's folder, as a Bearer header"]],
      ]),
    ),
    card("Tables", null, table(["Table", "~Holds", "#"], [...new Set([...Object.keys(MAIN), ...names])].map(row))),
  ];
}
