// Shows the page that the address names, and keeps it up to date.
// A page is a module with `load(route)`, which fetches, and `view(data, status, route)`, which draws.

import { get, takeTokenFromAddress } from "./api.js";
import { h, patch } from "./dom.js";
import * as alerts from "./pages/alerts.js";
import * as data from "./pages/data.js";
import * as forecast from "./pages/forecast.js";
import * as heads from "./pages/heads.js";
import * as label from "./pages/label.js";
import * as models from "./pages/models.js";
import * as node from "./pages/node.js";
import * as overview from "./pages/overview.js";
import { notice } from "./parts.js";
import { sidebar, signInForm } from "./shell.js";

const PAGES = new Map(Object.entries({ alerts, heads, label, models, forecast, data, node }));
const REFRESH_MS = 3000;
const LEAST_GAP_MS = 200; // between refreshes, in a storm of alerts

let shown = null; // the route, data and status on screen
let [started, drawn] = [0, 0]; // count refreshes, so that a slow one never replaces a later one

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

function currentRoute() {
  const [path, query] = location.hash.slice(1).split("?");
  const [, name = "", id] = path.split("/");
  return { path, name, id, query: Object.fromEntries(new URLSearchParams(query)), page: PAGES.get(name) ?? overview };
}

async function refresh() {
  const [route, turn, address] = [currentRoute(), ++started, location.hash];
  const answers = await Promise.allSettled([route.page.load(route), get("status")]);
  if (turn < drawn || address !== location.hash) return;
  drawn = turn;
  const failure = answers.find((answer) => answer.reason)?.reason;
  if (shown?.route.path !== route.path) {
    document.querySelector("main").replaceChildren();
    scrollTo(0, 0);
    shown = null;
  }
  shown = { route, data: answers[0].value ?? shown?.data, status: answers[1].value ?? shown?.status, failure };
  draw();
}

function draw() {
  const { route, data, status, failure } = shown;
  const isLive = ![0, 401].includes(failure?.status);
  const warnings = [
    failure?.message && failure.message + (data ? " What follows may be out of date." : ""),
    ...(status?.troubles ?? []),
  ];
  const content = [
    h(
      ".notices",
      warnings.filter(Boolean).map((text) => notice("attack", text)),
    ),
    data && status && route.page.view(data, status, route),
  ];
  patch(document.querySelector("aside"), sidebar(route.name, status, isLive));
  patch(
    document.querySelector("main"),
    h("main", { "data-page": route.path }, failure?.status === 401 ? signInForm() : content),
  );
  document.title = status?.under_attack ? "Under attack · Motewatch" : "Motewatch";
}

// The sink answers this call when an alert changes, so an alert does not wait for the next refresh.
// Hidden tabs only glance, because a browser has just six connections to share among them.
async function followAlerts() {
  for (let seen = ""; ; await pause(document.hidden ? 1000 : LEAST_GAP_MS)) {
    try {
      const { mark } = await get("changes", { seen, wait: document.hidden ? 0 : 3 });
      if (mark !== seen) await refresh();
      seen = mark;
    } catch {
      seen = "";
      await refresh();
      await pause(1000);
    }
  }
}

async function keepFresh() {
  for (;;) {
    await pause(shown?.route.page.isBusy?.(shown.data) ? REFRESH_MS / 4 : REFRESH_MS);
    if (!document.hidden) await refresh().catch(reportError);
  }
}

addEventListener("refresh", refresh);
addEventListener("visibilitychange", () => document.hidden || refresh());
addEventListener("redraw", draw);
addEventListener("hashchange", () => {
  takeTokenFromAddress();
  refresh();
});
addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input") || event.ctrlKey || event.metaKey || event.altKey;
  if (!isTyping && shown?.data) shown.route.page.onKey?.(event, shown.data);
});
takeTokenFromAddress();
followAlerts();
keepFresh();
