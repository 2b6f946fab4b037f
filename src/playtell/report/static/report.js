// The queue, its address and its keys. An address is #FILTER?q=TEXT&order=NAME with account=ID or group=KEY.
const [PAGE_ROWS, FARTHEST_JUMP, TYPING_PAUSE_MS] = [40, 1000, 1000];
const STEP_KEYS = { j: 1, k: -1 };
const ARROW_KEYS = { ArrowDown: 1, ArrowUp: -1 };
const MARK_KEYS = `cxe${Object.values(questions)
  .map(({ decisions }) => decisions.keys)
  .join("")}`;
const [cases, list, search, order] = ["#cases", ".queue", "search input", "search select"].map((each) =>
  document.querySelector(each),
);

const isWaiting = (finding) => isSuspect(finding) && !finding.settled;
const narrowed = (wanted) => () =>
  queue.entries
    .map((entry) => ({ ...entry, findings: entry.findings.filter(wanted) }))
    .filter(({ findings }) => findings.length)
    .sort((a, b) => a.findings[0].rank - b.findings[0].rank);

/** Each filter's title and its items. An item is an entry of the queue, or the row of an account. */
const FILTERS = new Map([
  ["queue", ["To look at", narrowed(isWaiting)]],
  ["new", ["New", narrowed((each) => isWaiting(each) && each.new)]],
  ...Object.keys(questions).map((name) => [
    name,
    [capitalised(name), narrowed((each) => isWaiting(each) && each.question === name)],
  ]),
  ["reported", ["Reported", () => [...accounts.keys()].filter((row) => cell("reports", row))]],
  ["settled", ["Settled", narrowed(({ settled }) => settled)]],
  ["everyone", ["Everyone", () => [...accounts.keys()]]],
]);

const filtered = new Map();
const itemsOf = (filter) => filtered.get(filter) ?? filtered.set(filter, FILTERS.get(filter)[1]()).get(filter);

let view = {};
let [items, listed, shown, typedAstray] = [[], null, null, -Infinity];

function address(chosen, { filter, q, order } = view) {
  const query = new URLSearchParams(
    Object.entries({ q: q || null, order: order || null, ...chosen }).filter(
      ([, value]) => value !== null && value !== undefined,
    ),
  );
  return `#${filter}${query.size ? `?${query}` : ""}`;
}

const choiceOf = (item) =>
  typeof item === "number"
    ? { account: accounts[item] }
    : item.group
      ? { group: item.group.key }
      : { account: item.findings[0].accounts[0] };
const isChoice = (item, { account, group }) => (group ? item.group?.key === group : choiceOf(item).account === account);

/** A search covers everybody, whatever the filter: accounts by their names, then the queue by its reasons. */
function itemsFor({ filter, q, order }) {
  const text = q.trim().toLowerCase();
  const says = (finding) =>
    (finding.text ??= finding.reasons
      .map((each) => plainSentence(each, reportPage.people))
      .join(" ")
      .toLowerCase()).includes(text);
  const isUnnamed = (entry) => entry.group || !isCalled(rowOf.get(choiceOf(entry).account), text);
  const found = text ? accountsMatching(text).concat(narrowed(says)().filter(isUnnamed)) : itemsOf(filter);
  if (!order) return found;
  const scoreOf = (item) =>
    item.findings?.[0].score ?? Math.max(...Object.keys(questions).map((name) => cell(`${name}_score`, item))) / 1000;
  const nameOf = (item) => reportPage.people.name(accounts[item] ?? item.findings[0].accounts[0]).toLowerCase();
  const keyed = found.map((item) => [order === "score" ? -scoreOf(item) : nameOf(item), item]);
  return keyed.sort(([a], [b]) => (a > b) - (a < b)).map(([, item]) => item);
}

function rowFor(item) {
  const { account } = choiceOf(item);
  const entry =
    typeof item === "number"
      ? { account, verdict: verdictOf("verdict", item), findings: fileOf(account).findings.filter(isSuspect) }
      : item;
  const reports = cell("reports", rowOf.get(account));
  const row = queueRow(entry, address(choiceOf(item)), reportPage, tag(reports && counted(reports, "report")));
  return Object.assign(row, { entry, account });
}

/** Extend the list to the page that holds position `at`. */
function showRows(at) {
  list.append(...items.slice(list.children.length, (Math.floor(at / PAGE_ROWS) + 1) * PAGE_ROWS).map(rowFor));
  const nothing = view.q ? "Nothing matches." : "There is nobody here.";
  const count = items.length ? `Showing ${grouped(list.children.length)} of ${grouped(items.length)}.` : nothing;
  const leftOut = [
    !queue.whole && "the end of the queue",
    accounts.length < everyone.total &&
      `${grouped(everyone.total - accounts.length)} of ${grouped(everyone.total)} accounts`,
  ].filter(Boolean);
  const said = leftOut.length
    ? ` To stay small, the report leaves out ${leftOut.join(" and ")}; accounts.csv has all.`
    : "";
  document.querySelector(".foot [role=status]").textContent = count + said;
  document.querySelector(".more").hidden = list.children.length === items.length;
  showRowMarks();
}

function showRowMarks() {
  list.querySelectorAll(".mark").forEach((each) => each.remove());
  for (const row of marks.size ? list.children : []) {
    const own = row.account === undefined ? null : marks.get(markKey(row.account));
    const said = unique(row.entry.findings.map(decisionOn));
    const decided = said.length > 1 && said.includes(undefined) ? ["partly decided"] : said.filter(Boolean);
    const others = own && !decided.length ? [own.label ? `✓ ${own.label}` : "note"] : [];
    filled(
      row.querySelector(".tags"),
      [...decided, ...others].map((text) => tag(text, "mark")),
    );
  }
}

function showList() {
  const chip = ([filter, [title]]) => {
    const count = filter === "everyone" ? everyone.total : itemsOf(filter).length;
    const attributes = {
      href: address({}, { filter, order: view.order }),
      "aria-current": filter === view.filter && !view.q,
      title: questions[filter]?.asks,
    };
    return (
      (count > 0 || !["new", "reported", "settled"].includes(filter)) &&
      make("a", attributes, title, " ", make("b", {}, grouped(count)))
    );
  };
  const chips = document.querySelector(".chips");
  const focused = [...chips.children].indexOf(document.activeElement);
  chips.replaceChildren(...[...FILTERS].map(chip).filter(Boolean));
  chips.children[focused]?.focus();
  [search.value, order.value, items] = [view.q, view.order, itemsFor(view)];
  list.replaceChildren();
  list.parentElement.scrollTop = 0;
  showRows(0);
}

function showFile(choice, at) {
  const entry = choice.group && queue.entries.find(({ group }) => group?.key === choice.group);
  const isKnown = rowOf.has(choice.account) || findingsBy.has(choice.account);
  const missing = make(
    "p.muted",
    {},
    choice.group || choice.account ? "This report holds no such file." : "Search for a player to see their file.",
  );
  const stepper = (words, by, key) =>
    make(
      "button",
      { type: "button", disabled: items[at + by] === undefined && "", onclick: () => step(by) },
      words,
      " ",
      make("kbd", { "aria-hidden": true }, key),
    );
  const steps = make(
    "div.steps",
    {},
    make("a.back", { href: address({}) }, "← Queue"),
    stepper("Previous", -1, "k"),
    stepper("Next", 1, "j"),
  );
  const hadFocus = panel.contains(document.activeElement);
  panel.replaceChildren(
    steps,
    ...(entry ? showGroup(entry) : isKnown ? showPlayer(choice.account, view.filter) : [missing]),
  );
  panel.scrollTop = 0;
  showMarks();
  if (hadFocus) panel.focus({ preventScroll: true });
}

function route() {
  const [, name, query] = location.hash.match(/^#(\w*)(?:\?(.*))?/) ?? [];
  const { q = "", order = "", ...asked } = Object.fromEntries(new URLSearchParams(query));
  cases.hidden = name === "overview";
  document.getElementById("overview").hidden = !cases.hidden;
  for (const tab of document.querySelectorAll(".bar nav a"))
    tab.ariaCurrent = (tab.hash === "#overview") === cases.hidden;
  if (cases.hidden) return scrollTo(0, 0);
  view = { filter: FILTERS.has(name) ? name : "queue", q, order };
  if (listed !== (listed = address({}))) showList();
  const isChosen = "account" in asked || "group" in asked;
  const first = !location.hash && settings.asked.length ? { account: settings.asked[0] } : null;
  const choice = isChosen ? asked : (first ?? (items.length ? choiceOf(items[0]) : {}));
  const at = items.findIndex((item) => isChoice(item, choice));
  if (at >= list.children.length && at < list.children.length + FARTHEST_JUMP) showRows(at);
  // The list is one stop for Tab, and the arrows move within it.
  [...list.children].forEach(({ firstChild: link }, row) => {
    link.ariaCurrent = row === at ? "true" : null;
    link.tabIndex = row === (list.children[at] ? at : 0) ? 0 : -1;
  });
  const wasReading = cases.classList.contains("reading");
  cases.classList.toggle("reading", isChosen || Boolean(first));
  if (shown?.address !== address(choice)) showFile(choice, at);
  const left = shown?.at;
  shown = { address: address(choice), at };
  if (list.checkVisibility())
    list.children[wasReading && !isChosen && !panel.checkVisibility() ? left : at]?.scrollIntoView({
      block: "nearest",
    });
  else {
    scrollTo(0, 0);
    panel.focus({ preventScroll: true });
  }
}

/** Change the view without a further entry in the browser's history. */
function replaceView(to) {
  history.replaceState(null, "", to);
  route();
}

function step(by) {
  const [item, inList] = [items[shown.at + by], list.contains(document.activeElement)];
  if (item === undefined) return;
  replaceView(address(choiceOf(item)));
  (inList ? list.querySelector("[aria-current]") : panel)?.focus({ preventScroll: true });
}

/** Once a letter has been typed that is no shortcut, the rest of that burst is text meant for somewhere else. */
function isStrayText({ key, timeStamp }) {
  const goesOn = timeStamp - typedAstray < TYPING_PAUSE_MS && [...key].length === 1;
  if (!goesOn && (!/^\p{L}$/u.test(key) || MARK_KEYS.includes(key) || key in STEP_KEYS)) return false;
  typedAstray = timeStamp;
  return true;
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (cases.hidden || event.ctrlKey || event.metaKey || event.altKey) return;
  if (target.matches("select, input:not([type=range], [type=checkbox])")) {
    if (key !== "Enter" || event.isComposing || target === order) return;
    (target === search ? list.querySelector("a") : panel)?.focus();
  } else if (key === "/") search.focus();
  else if (isStrayText(event)) return;
  else if (key in STEP_KEYS) step(STEP_KEYS[key]);
  else if (key in ARROW_KEYS && list.contains(target)) step(ARROW_KEYS[key]);
  else if (key.length === 1 && MARK_KEYS.includes(key) && !event.repeat) pressShortcut(key);
  else return;
  event.preventDefault();
});

search.oninput = order.oninput = () => replaceView(address({}, { ...view, q: search.value, order: order.value }));
search.onfocus = () => setTimeout(searchable);
document.querySelector(".more").onclick = () => showRows(list.children.length);
document.addEventListener("marks", showRowMarks);
addEventListener("hashchange", route);
drawGalleries(new People(names));
route();
