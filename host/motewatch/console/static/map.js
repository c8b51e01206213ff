// The map: at the inventory's positions if every head has one, and otherwise as a grid of clusters.

import { h, svg } from "./dom.js";
import { count, titled } from "./format.js";

const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5));
const MARGIN = 30;
const WIDTH_A_LABEL = 28; // more labels than this allows would hide the map
const STATES = { attack: "Attacker", fault: "Fault", silent: "Silent", well: "Well", unknown: "Head not reporting" };

export function networkMap({ clusters }) {
  const width = matchMedia("(max-width: 760px)").matches ? 340 : 680;
  const box = { width, height: width < 400 ? 320 : 380 };
  const isPlaced = clusters.every(hasPosition);
  const placed = (isPlaced ? byPosition : inGrid)(clusters, box);
  const nodes = placed.flatMap((cluster) => cluster.nodes ?? []);
  const [top, bottom] = isPlaced ? extent([...placed, ...nodes], "y") : [0, box.height];
  const [from, to] = [Math.max(top - MARGIN, 0), Math.min(bottom + MARGIN, box.height)];
  const size = Math.max(1.6, Math.min(6.5, 0.15 * Math.sqrt((box.width * box.height) / (nodes.length || 1))));
  const room = width / WIDTH_A_LABEL;
  const troubled = nodes.filter((node) => node.alert);
  const shown = new Set([...nodes, ...placed].map((each) => each.state)).add("attack").add("well");
  return [
    svg(
      "svg.map",
      { viewBox: `0 ${from} ${box.width} ${to - from}`, role: "group", "aria-label": "Map of clusters and nodes" },
      placed.map((cluster) => ground(cluster, isPlaced)),
      nodes.filter((node) => !node.alert).map((node) => dot(node, size)),
      placed.map((cluster) => headMark(cluster, placed.length <= (isPlaced && width < 400 ? 1 : room / 2))),
      troubled.map((node) => dot(node, size + 1)),
      troubled.length <= room && numbers(troubled, size + 1),
    ),
    h(
      "ul.legend",
      h("li", h("i.square"), "Head"),
      Object.entries(STATES).map(([state, word]) => shown.has(state) && h("li", h(`i.round.${state}`), word)),
    ),
  ];
}

const hasPosition = (entry) => entry.x !== null && entry.y !== null;
const extent = (points, axis) => [Math.min, Math.max].map((pick) => pick(...points.map((point) => point[axis])));

function inGrid(clusters, box) {
  const cellFor = (columns) => Math.min(box.width / columns, box.height / Math.ceil(clusters.length / columns));
  const columns = clusters
    .map((_, index) => index + 1)
    .reduce((best, each) => (cellFor(each) > cellFor(best) ? each : best));
  const rows = Math.ceil(clusters.length / columns);
  return clusters.map((cluster, index) => {
    const [x, y] = [((index % columns) + 0.5) / columns, (Math.floor(index / columns) + 0.5) / rows];
    return around({ ...cluster, x: x * box.width, y: y * box.height, radius: 0.46 * cellFor(columns) }, () => null);
  });
}

function byPosition(clusters, box) {
  const points = clusters.flatMap((cluster) => [cluster, ...(cluster.nodes ?? [])]).filter(hasPosition);
  if (points.length < 2) return inGrid(clusters, box);
  const [[left, right], [bottom, top]] = [extent(points, "x"), extent(points, "y")];
  const radius = 0.3 * Math.sqrt((box.width * box.height) / clusters.length);
  const margin = clusters.some((cluster) => cluster.nodes?.some((node) => !hasPosition(node))) ? radius : MARGIN;
  const scale = Math.min(
    (box.width - 2 * margin) / (right - left || 1e-9),
    (box.height - 2 * margin) / (top - bottom || 1e-9),
  );
  const project = (point) =>
    hasPosition(point) && {
      x: box.width / 2 + (point.x - (left + right) / 2) * scale,
      y: box.height / 2 - (point.y - (bottom + top) / 2) * scale,
    };
  return clusters.map((cluster) => around({ ...cluster, ...project(cluster), radius }, project));
}

// Members with no position sit around their head, like the seeds of a sunflower.
function around(cluster, project) {
  const seat = (index) => {
    const distance = cluster.radius * Math.sqrt(0.1 + (0.72 * (index + 0.5)) / cluster.nodes.length);
    const angle = index * GOLDEN_ANGLE;
    return { x: cluster.x + distance * Math.cos(angle), y: cluster.y + distance * Math.sin(angle) };
  };
  return { ...cluster, nodes: cluster.nodes?.map((node, index) => ({ ...node, ...(project(node) || seat(index)) })) };
}

const worst = (cluster) => ["attack", "fault", "silent"].find((state) => cluster.troubled[state]) ?? cluster.state;

function ground(cluster, isPlaced) {
  if (!cluster.nodes) return null;
  const spokes = cluster.nodes.map((node) => `M${cluster.x} ${cluster.y}L${node.x} ${node.y}`).join("");
  return [
    !isPlaced && svg(`circle.ground.${worst(cluster)}`, { cx: cluster.x, cy: cluster.y, r: cluster.radius }),
    svg("path.spokes", { d: spokes }),
  ];
}

function dot(node, size) {
  const words = [titled("Node", node), node.alert ?? STATES[node.state]].join(": ");
  return svg(
    `a.node.${node.state}`,
    { href: `#/node/${node.node}`, tabindex: node.alert ? 0 : -1 },
    svg("title", words),
    node.state === "attack" && svg("circle.halo", { cx: node.x, cy: node.y, r: 2.1 * size }),
    svg("circle", { cx: node.x, cy: node.y, r: size }),
  );
}

// Each above its node, or below if another troubled node is in the way.
function numbers(nodes, size) {
  return nodes.map((node) => {
    const isInTheWay = (other) => Math.abs(other.x - node.x) < 22 && other.y < node.y && other.y > node.y - 28;
    const y = nodes.some(isInTheWay) ? node.y + 1.5 * size + 12 : node.y - 1.5 * size - 4;
    return svg(`text.number.${node.state}`, { x: node.x, y }, node.node);
  });
}

// Where members are not drawn, a head takes the colour of the worst among them.
function headMark(cluster, isNamed) {
  const half = cluster.nodes ? Math.min(9, cluster.radius / 7 + 1) : Math.min(18, 0.8 * cluster.radius);
  const state = cluster.nodes ? cluster.state : worst(cluster);
  const troubles = Object.entries(cluster.troubled).map(([each, many]) => `${STATES[each]}: ${many}`);
  return svg(
    `a.head.${state}.${cluster.nodes ? "" : "alone"}`,
    { href: `#/node/${cluster.node}` },
    svg("title", [titled("Head", cluster), count(cluster.members, "node"), ...troubles].join("\n")),
    svg("rect", { x: cluster.x - half, y: cluster.y - half, width: 2 * half, height: 2 * half, rx: half / 2.5 }),
    !cluster.nodes && half > 8 && cluster.troubled.attack
      ? svg("text.inside", { x: cluster.x, y: cluster.y + 4 }, cluster.troubled.attack)
      : null,
    isNamed &&
      svg("text", { x: cluster.x, y: cluster.y + half + 14 }, cluster.name?.slice(0, 24) ?? `Head ${cluster.node}`),
  );
}
