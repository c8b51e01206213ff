// Numbers, times and names as people read them.

const compact = new Intl.NumberFormat(undefined, { notation: "compact", maximumFractionDigits: 1 });

export const number = (value) => (value ?? 0).toLocaleString();
export const short = (value) => compact.format(value);
export const precise = (value) => value.toLocaleString(undefined, { maximumSignificantDigits: 5 });
export const cell = (value) => (value === null ? "–" : typeof value === "number" ? precise(value) : value);
export const percent = (share, digits = 0) => (share === null ? "–" : `${(100 * share).toFixed(digits)}%`);
export const kilobytes = (bytes) => `${(bytes / 1024).toFixed(bytes < 102_400 ? 1 : 0)} KB`;
export const count = (many, noun) => `${number(many)} ${noun}${many === 1 ? "" : "s"}`;
export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function duration(seconds) {
  if (seconds < 90) return `${Math.max(Math.round(seconds), 0)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  if (seconds < 172_800) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86_400)} days`;
}

const date = (seconds) => new Date(1000 * seconds);
export const day = (seconds) => date(seconds).toLocaleDateString(undefined, { day: "numeric", month: "short" });
export const clock = (seconds) => date(seconds).toLocaleTimeString(undefined, { timeStyle: "short", hourCycle: "h23" });

export function moment(seconds) {
  const isToday = date(seconds).toDateString() === new Date().toDateString();
  return isToday ? clock(seconds) : `${day(seconds)}, ${clock(seconds)}`;
}

export const titled = (noun, { node, name }) => `${noun} ${node}${name ? ` · ${name}` : ""}`;
