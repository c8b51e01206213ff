// Building and updating elements. Every string becomes a text node, so no name can become markup.

const HANDLERS = ["onclick", "onsubmit", "onchange"];

export const h = (name, ...parts) => fill((tag) => document.createElement(tag), name, parts);
export const svg = (name, ...parts) =>
  fill((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), name, parts);

// `name` is "tag.class.class". A part is an object of attributes, a child, a list of parts, or nothing.
function fill(create, name, parts) {
  const [tag, ...classes] = name.split(".");
  const element = create(tag || "div");
  if (classes.length) element.classList.add(...classes.filter(Boolean));
  for (const part of parts.flat(Infinity)) {
    if (part === null || part === undefined || part === false) continue;
    if (part instanceof Node || typeof part !== "object") element.append(part);
    else for (const [key, value] of Object.entries(part)) set(element, key, value);
  }
  return element;
}

function set(element, key, value) {
  if (HANDLERS.includes(key)) element[key] = value;
  else if (value !== false && value !== null && value !== undefined) element.setAttribute(key, value);
}

// Make `live` look like `fresh`, in place, so that a refresh keeps focus, typing and scrolling.
export function patch(live, fresh) {
  if (live.nodeName !== fresh.nodeName) return live.replaceWith(fresh);
  if (live.nodeType === Node.TEXT_NODE) {
    if (live.data !== fresh.data) live.data = fresh.data;
    return;
  }
  for (const name of live.getAttributeNames()) if (!fresh.hasAttribute(name)) live.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (live.getAttribute(name) !== value) live.setAttribute(name, value);
  for (const handler of HANDLERS) live[handler] = fresh[handler];
  const [old, wanted] = [[...live.childNodes], [...fresh.childNodes]];
  wanted.forEach((child, index) => (old[index] ? patch(old[index], child) : live.append(child)));
  old.slice(wanted.length).forEach((child) => child.remove());
}
