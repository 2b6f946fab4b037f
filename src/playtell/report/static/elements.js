// What every page's script starts with. Players' text only ever becomes text nodes.
const HIDDEN = new RegExp(document.documentElement.dataset.hidden, "g");
const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
const LONGEST_NAME = 80;

/** The text with its hidden characters spelled out. */
const visible = (text) =>
  String(text).replace(HIDDEN, (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`);
const abridged = (text, length) => (text.length <= length ? text : `${text.slice(0, length - 1)}…`.toWellFormed());
const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const grouped = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Three significant digits, or the whole number where that is longer. */
function number(value) {
  if (!Number.isFinite(value)) return "–";
  return Math.abs(value) >= 100 ? grouped(Math.round(value)) : String(Number(value.toPrecision(3)));
}

/** Seconds in this range are calendar times; a session's own clock never gets there. */
const isDate = (seconds) => seconds >= 5e8 && seconds < 1e10;

/** Part of "2026-01-05 19:00:00.000", in UTC. */
const moment = (seconds, from = 0, to = 19) =>
  isDate(seconds)
    ? new Date(1000 * seconds).toISOString().replace("T", " ").slice(from, to)
    : `${seconds.toFixed(1)} s`;
const clock = (seconds) => moment(seconds, 11, 21) + (isDate(seconds) ? " UTC" : "");

function filled(element, children) {
  const present = children.flat(Infinity).filter(Boolean);
  element.append(...present.map((child) => (child instanceof Node ? child : visible(child))));
  return element;
}

/** An element, from a tag such as "p.muted.small". Children are nodes, text or lists; empty ones are left out. */
function make(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const isDrawn = ["svg", "path", "text", "circle", "title"].includes(name);
  const element = isDrawn ? document.createElementNS("http://www.w3.org/2000/svg", name) : document.createElement(name);
  if (classes.length) element.setAttribute("class", classes.join(" ").trim());
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") element[key] = value;
    else if (value !== false && value !== null && value !== undefined) element.setAttribute(key, value);
  }
  return filled(element, children);
}

const joined = (items, between) => items.flatMap((item, at) => (at ? [between, item] : [item]));

/** How a page calls accounts and links to them. `names` is a Map of display names, with any namesakes in it. */
class People {
  constructor(names = new Map(), href = () => null) {
    Object.assign(this, { names, href });
  }

  name(account) {
    return abridged(this.names.get(account) || account, LONGEST_NAME);
  }

  /** What has to stand beside the name. Nobody knows a player by UUID: it only tells namesakes apart. */
  id(account) {
    const name = this.names.get(account);
    if (!name || name === account) return "";
    this.bearers ??= UUID.test(account) ? Map.groupBy(this.names.values(), (each) => each) : null;
    return UUID.test(account) && this.bearers.get(name).length === 1 ? "" : abridged(account, LONGEST_NAME);
  }

  called(account) {
    return [make("bdi", {}, this.name(account)), this.id(account) && [" ", make("code", {}, this.id(account))]];
  }

  link(account, content = this.called(account)) {
    const href = this.href(account);
    return make(href ? "a.account" : "span.account", { href, title: href && visible(account) }, content);
  }

  /** By name alone, where there are many. */
  brief(account) {
    return this.link(account, make("bdi", {}, this.name(account)));
  }
}
