// One finding of cases/files.py: its reasons, its sessions and its pictures.
const QUOTE = "{quote}";
const FACT_TITLES = { basis: "false-alarm rate", start: "from", end: "until" };
const [SESSIONS_SHOWN, PICTURES_SHOWN] = [6, 4];

const badge = (verdict) => make(`span.verdict.${verdict}`, {}, verdict);
const tag = (text, kind = "") => text && make(`span.tag.${kind}`, {}, text);
const folded = (title, content) =>
  make("details.further", {}, make("summary", {}, title), make("div.file", {}, content));
const isSuspect = ({ verdict }) => verdict === "flagged" || verdict === "review";
const spelledTime = (text) => String(text).replace(/^(\d{4}-\d\d-\d\d)T([\d:]{8}(?:\.\d)?)\d*Z$/, "$1 $2 UTC");

/** A reason of prose.py, as text and nodes. `named` gives each account's. */
function sentence({ template, values, accounts, quote }, named) {
  const slots = { "{}": [...values], "{account}": accounts.map((account) => named(account)), [QUOTE]: [quote ?? ""] };
  const parts = template.split(/(\{\{|\}\}|\{(?:account|quote)?\})/);
  const said = parts.map((part, at) => (at % 2 ? (slots[part]?.shift() ?? part[0]) : part));
  return [...said, ...(quote && !template.includes(QUOTE) ? [": “", quote, "”"] : []), "."];
}

const plainSentence = (reason, people) => (reason ? sentence(reason, (account) => people.name(account)).join("") : "");

function factsOf({ question, facts = {}, signals = {} }, { people, questions }) {
  const spelled = (name, value) => {
    if (questions[question]?.references.includes(name)) return people.link(value);
    return typeof value === "number"
      ? Number.isInteger(value)
        ? String(value)
        : value.toFixed(1)
      : make("bdi", {}, spelledTime(value));
  };
  const scores = Object.entries(signals).filter(([, score], _, all) => score !== null && all.length > 1);
  const shown = [
    ...Object.entries(facts).map(([name, value]) => [
      FACT_TITLES[name] ?? name.replaceAll("_", " "),
      spelled(name, value),
    ]),
    ...scores.map(([signal, score]) => [`${signal} score`, score.toFixed(2)]),
  ];
  return make(
    "dl.particulars",
    {},
    shown.map(([name, value]) => make("div", {}, make("dt", {}, name), make("dd", {}, value))),
  );
}

/** The pictures that answer the reasons come first. The rest wait behind a click. */
function exhibits(pictures = [], people) {
  const rest = pictures.length > PICTURES_SHOWN + 1 ? pictures.slice(PICTURES_SHOWN) : [];
  return [
    gallery(pictures.slice(0, pictures.length - rest.length), people),
    rest.length > 0 && folded(`${rest.length} more pictures`, gallery(rest, people)),
  ];
}

/** What a finding is about, beside the `account` whose file it is in. */
function subjectOf({ question, accounts, sessions = [] }, account, { people, questions }) {
  const others = accounts.filter((each) => each !== account).map((each) => people.called(each));
  const who = others.length > 0 && [accounts.includes(account) && "With ", joined(others, " and ")];
  if (!sessions.length) return who;
  const days = sessions.map(({ session }) => session.match(/^(\d{4}-\d\d-\d\d)T[\d:]+Z$/)?.[1]).sort();
  const dates = days.every(Boolean) ? `, ${[...new Set([days[0], days.at(-1)])].join(" to ")}` : "";
  const one = [
    capitalised(questions[question]?.part ?? "session"),
    " ",
    make("bdi", {}, spelledTime(sessions[0].session)),
  ];
  return [who, who && ": ", sessions.length > 1 ? counted(sessions.length, "session") + dates : one];
}

/** The sessions of a run. Where the page lets some be left out of a decision, each has a box. */
function sessionsOf(finding, { people, leavesOut }) {
  if (!(finding.sessions?.length > 1)) return null;
  const rows = finding.sessions.map(({ session, verdict, score, reasons }, at) => [
    make(
      "label",
      {},
      leavesOut && make("input", { type: "checkbox", checked: "", "data-session": at }),
      spelledTime(session),
    ),
    [badge(verdict), " ", score?.toFixed(2)],
    reasons.map((reason) => sentence(reason, (account) => people.brief(account))),
  ]);
  const summary = make("summary", {}, `The ${rows.length} sessions. The reasons above are of the worst.`);
  return make(
    "details.sessions",
    { open: rows.length <= SESSIONS_SHOWN && "" },
    summary,
    cells(["Session", "Verdict", "Why"], rows, "Sessions"),
  );
}

/**
 * A finding that opens to its evidence. `page` has `people` and `questions`, and may have `evidence(finding)`, which
 * resolves to what follows the reasons, and `decisions(finding, element)`, which gives its controls.
 */
function findingView(finding, account, page, isOpen) {
  const { question, verdict, score, reasons, settled } = finding;
  const summary = make(
    "summary",
    {},
    badge(verdict),
    make("strong", {}, page.questions[question]?.asks ?? question),
    make("span.subject", {}, subjectOf(finding, account, page)),
    finding.new && tag("new", "new"),
    tag(finding.tag, "grave"),
    tag(settled),
    score !== null && make("span.score", {}, `score ${score.toFixed(2)}`),
  );
  const element = make(`details.finding.${verdict}`, { open: isOpen && "" }, summary);
  const unfold = () => {
    if (!element.open || element.children.length > 1) return;
    const said = reasons.map((reason) =>
      make(
        "li",
        {},
        sentence(reason, (each) => page.people.link(each)),
      ),
    );
    const others = finding.accounts.filter((each) => each !== account);
    const body = make(
      "div.evidence",
      {},
      said.length > 0 && make("ul.reasons", {}, said),
      others.length > 0 &&
        !page.namesThem &&
        page.people.href(others[0]) &&
        make(
          "p.small",
          {},
          "The file of ",
          joined(
            others.map((each) => page.people.link(each)),
            " and of ",
          ),
        ),
      page.decisions?.(finding, element),
      sessionsOf(finding, page),
      exhibits(finding.pictures, page.people),
    );
    const facts = factsOf(finding, page);
    element.append(filled(body, [facts]));
    page.evidence?.(finding).then((shown) => facts.before(filled(new DocumentFragment(), [shown])));
  };
  element.ontoggle = unfold;
  unfold();
  return Object.assign(element, { finding });
}

/** Draws the finding that an appeal's page carries. */
function drawAppeal(page) {
  const place = page.getElementById("case");
  const { finding, reader, name, questions } = JSON.parse(place.dataset.appeal);
  const people = new People(new Map([[reader, name]]));
  place.replaceChildren(
    make("h2.who", {}, people.called(reader)),
    findingView(finding, reader, { people, questions }, true),
  );
  for (const folded of place.querySelectorAll("details")) folded.open = true;
}
