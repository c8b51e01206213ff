// The timeline and the readings. Marks stretch with their box, and the labels around them are HTML.

import { h, svg } from "./dom.js";
import { clock, count, day, moment, number, precise, short, sum } from "./format.js";

const HEIGHT = 100;
const COLOURS = 8;

function plot(axis, labels, marks) {
  const label = axis.step * axis.steps > 86_400 ? day : clock;
  const times = [0, 1, 2, 3].map((quarter) => label(axis.start + (quarter / 4) * axis.step * axis.steps));
  const rules = [0, HEIGHT / 2, HEIGHT].map((y) => svg("line.rule", { x1: 0, x2: axis.steps, y1: y, y2: y }));
  return h(
    ".plot",
    h(
      ".y-axis",
      labels.map((text) => h("span", text)),
    ),
    svg("svg", { viewBox: `0 0 ${axis.steps} ${HEIGHT}`, preserveAspectRatio: "none" }, rules, marks),
    h(
      ".x-axis",
      [...times, "now"].map((text) => h("span", text)),
    ),
  );
}

function roundUp(value) {
  if (value <= 10) return Math.max(2 * Math.ceil(value / 2), 4);
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 3, 4, 6, 8, 10].find((times) => times * unit >= value);
}

export function timelineChart(timeline) {
  const series = timeline.attacks
    .map((each, index) => ({ ...each, colour: `c${index % COLOURS}`, total: sum(each.verdicts) }))
    .filter((each) => each.total);
  const places = [...Array(timeline.steps).keys()];
  const top = roundUp(Math.max(...places.map((place) => sum(series.map((each) => each.verdicts[place])))));
  const legend = series.map((each) => h("li", h(`i.${each.colour}`), each.class, h("b", number(each.total))));
  const judged = timeline.records && h("li.quiet", `${count(sum(timeline.records), "record")} judged`);
  const gaps = timeline.records?.slice(0, -1).includes(0) && h("li.quiet", h("i.blind"), "No report");
  return [
    plot(
      timeline,
      [top, top / 2, 0].map(short),
      places.map((place) => column(timeline, series, place, top)),
    ),
    h("ul.legend", legend.length ? legend : h("li.quiet", "No attack verdicts in this span"), judged, gaps),
  ];
}

function column(timeline, series, place, top) {
  const present = series.filter((each) => each.verdicts[place]);
  let y = HEIGHT;
  const bars = present.map((each) => {
    const height = Math.max((HEIGHT * each.verdicts[place]) / top, 1);
    return svg(`rect.${each.colour}`, { x: place + 0.12, width: 0.76, y: (y -= height), height });
  });
  const lines = [
    moment(timeline.start + place * timeline.step),
    ...present.map((each) => `${each.class}: ${number(each.verdicts[place])}`),
    ...(timeline.records ? [`${count(timeline.records[place], "record")} judged`] : []),
  ];
  // Shading marks the time in which no head reported, which is not the same as no attack.
  const isBlind = timeline.records && !timeline.records[place] && place < timeline.steps - 1;
  const backdrop = svg(isBlind ? "rect.blind" : "rect.clear", { x: place, width: 1, y: 0, height: HEIGHT });
  return svg("g.column", svg("title", lines.join("\n")), backdrop, bars);
}

export function readingsChart(axis, points) {
  const [low, high] = [Math.min(...points.map((p) => p.low)), Math.max(...points.map((p) => p.high))];
  const margin = (high - low || Math.abs(high) || 1) / 10;
  const [bottom, top] = [low - margin, high + margin];
  const x = (point) => (point.time - axis.start) / axis.step + 0.5;
  const y = (value) => (HEIGHT * (top - value)) / (top - bottom);
  const ranges = points.map((point) => `M${x(point)} ${y(point.low)}V${y(point.high)}`).join("");
  const means = points.map((point) => `${x(point)},${y(point.mean)}`).join(" ");
  const labels = [top, (top + bottom) / 2, bottom].map((value) => precise(Number(value.toPrecision(4))));
  return plot(axis, labels, [svg("path.range", { d: ranges }), svg("polyline.mean", { points: means })]);
}
