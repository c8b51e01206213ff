// The labelling queue, worked from the keyboard. The model's guess is shown, and never chosen for you.

import { get, post } from "../api.js";
import { h } from "../dom.js";
import { moment, number, percent } from "../format.js";
import { button, card, empty, facts, headLink, heading, nodeLink, refresh, toast, values } from "../parts.js";

const FETCHED = 100;
const LOW_WATER = 10;
const REASONS = {
  uncertain: "The head was unsure of it",
  random: "Drawn at random",
  collected: "Collected without a model",
  drill: "From a drill",
  alert: "It raised an alert",
};

// Refreshes only add to the end of the queue, so that the record never changes under the operator's finger.
let session = null;
let saving = Promise.resolve(); // labels and undos reach the sink in the order of the keys
let isNewVisit = true; // records may have been labelled elsewhere since the last
addEventListener("hashchange", () => (isNewVisit = true));

export async function load({ query }) {
  if (isNewVisit) session = { queue: [], met: new Set(), done: [], classes: [] };
  isNewVisit = false;
  const mine = session;
  const limit = Math.min(FETCHED + mine.met.size - mine.done.length, 1000);
  const [summary, more] = await Promise.all([
    get("labels"),
    mine.queue.length < LOW_WATER ? get("labels/queue", { node: query.node, limit }) : [],
  ]);
  mine.queue.push(...more.filter((record) => !mine.met.has(record.id)));
  more.forEach((record) => mine.met.add(record.id));
  mine.classes = [...new Set([summary.normal ?? summary.classes[0], ...mine.classes, ...summary.classes])];
  return summary;
}

const redraw = () => dispatchEvent(new Event("redraw"));

function inTurn(work) {
  redraw();
  const turn = (saving = saving.then(work).catch((error) => toast(error.message, true)));
  turn.then(() => turn === saving && refresh());
}

function choose(name) {
  const { queue, done } = session;
  if (!queue.length) return;
  const step = { record: queue.shift() };
  done.push(step);
  inTurn(async () => {
    const answer = await post("labels", { labels: { [step.record.id]: name } }).catch((error) => {
      if (done.includes(step)) queue.unshift(done.splice(done.indexOf(step), 1)[0].record);
      throw error;
    });
    step.batch = answer.batch;
    if (answer.notes.length) toast(answer.notes.join(" "));
  });
}

function skip() {
  session.queue.shift();
  inTurn(() => {});
}

function undo() {
  const step = session.done.pop();
  if (!step) return;
  session.queue.unshift(step.record);
  inTurn(() => step.batch && post("labels/undo", { batch: step.batch }));
}

export function onKey(event) {
  const name = session.classes[Number(event.key) - 1];
  const newClass = () => document.querySelector("input[name=class]")?.focus();
  const work = name ? () => choose(name) : { s: skip, u: undo, n: newClass }[event.key.toLowerCase()];
  if (!work || event.repeat) return;
  event.preventDefault();
  work();
}

export function view(summary, _, route) {
  const [record] = session.queue;
  const scope = route.query.node ? `Records of node ${route.query.node}` : "Records that the heads sent up";
  const undoButton = key("U", "Undo", undo, !session.done.length);
  return [
    heading("Label", `${scope}, the most informative first.`, h("a.button", { href: "#/models" }, "Go on to retrain")),
    h(
      ".columns",
      record
        ? card(`Record ${record.id}`, [undoButton, key("S", "Skip", skip)], question(record))
        : card("The queue is empty", undoButton, empty("Heads send up the records that they are least sure of.")),
      card("Labels so far", null, progress(summary)),
    ),
  ];
}

const key = (letter, text, work, disabled = false) =>
  h("button", { type: "button", onclick: work, disabled }, letter && h("kbd", letter), text);

function question(record) {
  const addClass = (event) => {
    event.preventDefault();
    choose(event.target.elements.class.value);
    event.target.reset();
    document.activeElement.blur();
  };
  const lead = record.margin === null ? "" : `, ${percent(record.margin / 256)} ahead of the next`;
  return [
    h("p.about", record.node !== null && [nodeLink(record), " · "], [
      headLink(record.head),
      ` · ${moment(record.time)} · ${REASONS[record.reason]}`,
    ]),
    values(record.values),
    h("h3", "What was it? ", record.verdict && h("span.guess", `The model guessed ${record.verdict}${lead}.`)),
    h(
      ".classes",
      session.classes.map((name, index) => key(index < 9 && index + 1, name, () => choose(name))),
      h(
        "form",
        { onsubmit: addClass },
        h("input", { name: "class", placeholder: "N: another class", "aria-label": "Another class", required: true }),
      ),
    ),
  ];
}

function progress(summary) {
  const batch = ({ id, time, description, classes, undone }) => {
    const labels = Object.entries(classes)
      .map(([name, many]) => `${number(many)} ${name}`)
      .join(", ");
    return h(
      "li",
      h("div", h("span", labels), h("small", `${moment(time)}, ${description}`)),
      undone ? h("span.quiet", "Undone") : button("Undo", () => undoBatch(id), { class: "small plain" }),
    );
  };
  return [
    h("p.total", h("b", number(summary.labelled)), ` in all, ${number(summary.untrained)} since the last retraining`),
    facts(Object.entries(summary.by_class).map(([name, many]) => [name, number(many)])),
    summary.batches.length > 0 && [h("h3", "Latest"), h("ul.alerts", summary.batches.slice(0, 5).map(batch))],
  ];
}

async function undoBatch(batch) {
  await post("labels/undo", { batch });
  session.done = session.done.filter((step) => step.batch !== batch);
  session.met = new Set(session.queue.map((record) => record.id));
}
