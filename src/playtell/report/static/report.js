// Addresses and keys. An address is #overview, #bots, #bots/ROW or #bots?COLUMN=VALUE.
const MARK_KEYS = { b: "bot", h: "human", e: "exempt" };
const STEP_KEYS = { j: 1, k: -1 };
const ARROW_KEYS = { ArrowDown: 1, ArrowUp: -1 };
const TYPING_PAUSE_MS = 1000;

/** Once a letter has been typed that is no shortcut, the rest of that burst is text meant for somewhere else. */
function isStrayText({ key, timeStamp }) {
  const isLetter = /^\p{L}$/u.test(key);
  const goesOn = timeStamp - typedAstray < TYPING_PAUSE_MS && [...key].length === 1;
  if (!goesOn && (!isLetter || key in MARK_KEYS || key in STEP_KEYS)) return false;
  typedAstray = timeStamp;
  return true;
}

const sections = [...document.querySelectorAll(".view")];
const views = new Map();
let current = null;
let typedAstray = -Infinity;

async function route() {
  const [address, shown] = [location.hash, history.state];
  const [, id, row, query] = address.match(/^#(\w*)(?:\/(\d+))?(?:\?(.*))?/) ?? [];
  const section = sections.find((each) => each.id === id) ?? sections[0];
  const question = section.dataset.question;
  if (question && !views.has(section)) views.set(section, ListView.open(section));
  const view = await views.get(section);
  if (address !== location.hash) return; // The moderator has moved on while the list was unpacked.
  current = view;
  for (const each of sections) each.hidden = each !== section;
  for (const tab of document.querySelectorAll(".bar nav a"))
    tab.ariaCurrent = tab.hash === `#${question ?? section.id}`;
  scrollTo(0, 0);
  if (shown?.report === settings.identity) view?.restore(shown);
  // Once a new scan has replaced the file, that row is somebody else's.
  else view?.visit(row === undefined || shown ? null : Number(row), [...new URLSearchParams(query)][0]);
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (!current || event.ctrlKey || event.metaKey || event.altKey) return;
  if (target.matches("input:not([type=range])")) {
    if (key !== "Enter" || event.isComposing) return;
    (target === current.search ? current.body.querySelector("a") : current.panel.element)?.focus();
  } else if (key === "/") current.search.focus();
  else if (isStrayText(event)) return;
  else if (key in STEP_KEYS) current.step(STEP_KEYS[key]);
  else if (key in ARROW_KEYS && current.panel && current.body.contains(target)) current.step(ARROW_KEYS[key]);
  else if (key in MARK_KEYS && !event.repeat && current.panel?.element.checkVisibility())
    current.panel.mark(MARK_KEYS[key]);
  else return;
  event.preventDefault();
});

addEventListener("popstate", route);
route();
