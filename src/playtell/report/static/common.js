// The report's scripts are joined into one module, this file first. Players' text only ever becomes text nodes.
const settings = JSON.parse(document.getElementById("settings").textContent);
const HIDDEN = new RegExp(settings.hidden, "g");

/** The text with its hidden characters spelled out. */
const visible = (text) =>
  String(text).replace(HIDDEN, (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`);
const grouped = (count) => count.toLocaleString("en");

/** An element. Children are nodes or text; empty ones are left out. */
function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean).map((child) => (child instanceof Node ? child : visible(child))));
  return element;
}

async function unpack(name) {
  const text = atob(document.getElementById(`parcel-${name}`).textContent);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function download(name, type, text) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  make("a", { href, download: name }).click();
}

function warn(text) {
  Object.assign(document.getElementById("warning"), { textContent: text, hidden: false });
}

/** The address of a list, narrowed to the rows that hold `value` in a column. */
const narrowedTo = (list, column, value) => `#${list}?${new URLSearchParams({ [column]: value })}`;
