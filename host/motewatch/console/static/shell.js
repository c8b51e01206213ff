// What surrounds every page: navigation, search, and signing in.

import { get, signIn } from "./api.js";
import { h, svg } from "./dom.js";
import { short } from "./format.js";
import { act, isAttack, toast } from "./parts.js";

const LINKS = [
  ["", "Overview", "M4 4h7v9H4zM15 4h5v5h-5zM15 13h5v7h-5zM4 17h7v3H4z"],
  ["alerts", "Alerts", "M6 16V10a6 6 0 0 1 12 0v6l2 2H4zM10 21h4"],
  ["heads", "Heads", "M7 7h10v10H7zM10 3v4M14 3v4M10 17v4M14 17v4M3 10h4M3 14h4M17 10h4M17 14h4"],
  ["label", "Label", "M3 4h9l9 9-8 8-10-10zM8 8.5v.1"],
  ["models", "Models", "M12 3l9 5-9 5-9-5zM3 12.5l9 5 9-5M3 16.5l9 5 9-5"],
  ["forecast", "Forecast", "M3 18l6-7 4 4 8-9M16 6h5v5"],
  ["data", "Data", "M12 4v11M7 11l5 5 5-5M4 20h16"],
];

const brand = () => h("a.brand", { href: "#/" }, h("img", { src: "static/logo.svg", alt: "" }), "Motewatch");

export function sidebar(current, status, isLive) {
  const unseen = status?.alerts.filter((alert) => isAttack(alert) && !alert.acknowledged).length;
  const link = ([name, title, icon]) =>
    h(
      "a",
      { href: `#/${name}`, "aria-current": name === current && "page" },
      svg("svg", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: icon })),
      h("span", title),
      name === "alerts" && unseen > 0 && h("b.badge", short(unseen)),
    );
  const search = h("input", { name: "text", type: "search", placeholder: "Find a node", "aria-label": "Find a node" });
  return h(
    "aside",
    brand(),
    h("form.search", { onsubmit: act(findNode) }, search),
    h("nav.pages", LINKS.map(link)),
    h(isLive ? "p.live" : "p.live.lost", h("i"), isLive ? "Live" : "No sink"),
  );
}

async function findNode({ target: form }) {
  const text = form.elements.text.value.trim();
  const node = /^\d+$/.test(text) ? text : (await get("nodes", { name: text, limit: 1 }))[0]?.node;
  if (node === undefined) return toast("No board has that in its name.", true);
  form.reset();
  location.hash = `#/node/${node}`;
}

export const signInForm = () =>
  h(
    "form.card.sign-in",
    { onsubmit: act(({ target }) => signIn(target.elements.token.value)) },
    h("h1", "This console needs its token"),
    h(
      "p.quiet",
      "Open the address that the sink printed, or paste what is in the site's ",
      h("code", "console.token"),
      ".",
    ),
    h("input", { name: "token", type: "password", "aria-label": "Token", autocomplete: "off" }),
    h("button.primary", "Open the console"),
  );
