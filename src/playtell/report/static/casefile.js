// The rows of the queue, a player's file and a group's, from cases/files.py. The report and the console each give these
// a `page`: see `findingView`. Here it also has a heading `level`, `labelOf(account)`, `activity(account)`
// and a `scope` in which its groups' keys mean something.
const [NAMED_MEMBERS, FEW_MEMBERS, LISTED_FINDINGS] = [2, 5, 100];
// Nobody reads through a larger group, and chains of gifts or links draw bystanders into it.
const MOST_TICKED = 50;

const unique = (items) => [...new Set(items)];
const membersOf = (findings) => unique(findings.flatMap(({ accounts }) => accounts));
const isMiss = (finding) => !isSuspect(finding) && !finding.settled && !finding.case;
const heading = ({ level }, depth, kind, ...content) => make(`h${level + depth}.${kind}`, {}, content);

function groupTitle({ question, size }, { questions }) {
  return `${capitalised(questions[question]?.group ?? "group")} of ${counted(size, "account")}`.replace(
    "Person of",
    "One person?",
  );
}

/** `entry` has `findings` and a `group` or, for a player with no findings, an `account` and its `verdict`. */
function queueRow({ findings, group, account, verdict }, href, page, ...tags) {
  const [lead, { people }] = [findings[0], page];
  const members = account === undefined ? membersOf(findings) : [account];
  const size = group?.size ?? members.length;
  const names = joined(
    members.slice(0, NAMED_MEMBERS).map((each) => make("bdi", {}, people.name(each))),
    size > 2 ? ", " : " and ",
  );
  const who =
    size > 2
      ? [groupTitle(group, page), " ", make("small", {}, names, "…")]
      : size > 1
        ? names
        : people.called(members[0]);
  const kinds = unique(findings.map(({ question }) => question)).map((question) => {
    const sessions = findings
      .filter((each) => each.question === question)
      .flatMap((each) => each.sessions ?? []).length;
    return tag(sessions > 1 ? `${question} × ${sessions}` : question);
  });
  const harms = unique(findings.map((each) => each.tag)).map((text) => tag(text, "grave"));
  return make(
    "li",
    {},
    make(
      "a",
      { href, "data-row": "" },
      make("span.title", {}, who),
      badge(lead?.verdict ?? verdict),
      lead?.reasons.length > 0 && make("span.why", {}, plainSentence(lead.reasons[0], people)),
      make(
        "span.tags",
        {},
        findings.some((each) => each.new) && tag("new", "new"),
        harms,
        kinds,
        tag(lead?.settled),
        tags,
      ),
    ),
  );
}

/** A question's name opens its first finding. */
function verdictsOf({ verdicts, findings }, { questions }) {
  const unfold = (question, { target }) => {
    const finding = [...target.closest(".file").querySelectorAll(".finding")].find(
      (each) => each.finding.question === question,
    );
    finding.open = (finding.closest(".further") ?? finding).open = true;
    finding.firstChild.focus();
    finding.scrollIntoView();
  };
  const title = (question) =>
    findings.slice(0, LISTED_FINDINGS).some((each) => each.question === question)
      ? make("button", { type: "button", onclick: (event) => unfold(question, event) }, capitalised(question))
      : capitalised(question);
  const line = ([question, { verdict, score, cause }]) =>
    make(
      "div",
      {},
      make("dt", { title: questions[question]?.asks }, title(question)),
      make(
        "dd",
        {},
        badge(verdict),
        Number.isFinite(score) && make("span.score", {}, score.toFixed(2)),
        cause && make("small", {}, `${cause}.`),
      ),
    );
  return make("dl.verdicts", {}, Object.entries(verdicts).map(line));
}

function historiesOf(verdicts, people) {
  const pictures = Object.entries(verdicts)
    .filter(([, { history }]) => history?.length > 1)
    .map(([question, { history }]) => ({
      type: "Timeline",
      title: `${capitalised(question)}: the score over time`,
      caption: "At each change, and now.",
      accounts: [],
      labels: history.map(([time]) => moment(time, 0, 16)),
      values: history.map(([, score]) => score),
      marked: [],
      axis: "score",
    }));
  return gallery(pictures, people);
}

function findingsOf(findings, account, page, opens = true) {
  const shown = findings.slice(0, LISTED_FINDINGS);
  return [
    shown.map((finding, at) => findingView(finding, account, page, opens && !at && finding.verdict !== "clear")),
    shown.length < findings.length &&
      make("p.muted.small", {}, `And ${counted(findings.length - shown.length, "more finding")}.`),
  ];
}

function playerFile(file, page) {
  const [{ account, names, label, verdicts, findings }, { people }] = [file, page];
  const linked = membersOf(findings.filter(isSuspect)).filter((each) => each !== account);
  const listed = (title, items) =>
    items.length > 0 && make("p.small", {}, make("span.muted", {}, title), joined(items, ", "));
  const activity = make("section.activity", { "aria-busy": true }, heading(page, 1, "", "In the logs"));
  page.activity(account).then((found) => {
    filled(activity, [
      typeof found === "string" ? make("p.muted.small", {}, found) : activityView(found, file, page),
    ]).ariaBusy = null;
    for (const log of activity.querySelectorAll(".transcript")) log.scrollTop = log.scrollHeight;
  });
  return make(
    "div.file",
    {},
    make(
      "div.identity",
      {},
      make("div.titled", {}, heading(page, 0, "who", people.called(account)), tag(label)),
      listed(
        "Also called ",
        names.map((name) => make("bdi", {}, name)),
      ),
      listed(
        "Linked to ",
        linked.map((each) => people.link(each)),
      ),
      page.memberships?.(file),
    ),
    verdictsOf(file, page),
    findingsOf(
      findings.filter((each) => !isMiss(each)),
      account,
      page,
    ),
    findings.some(isMiss) &&
      folded("Its highest scores that are no finding", findingsOf(findings.filter(isMiss), account, page, false)),
    historiesOf(verdicts, people),
    activity,
  );
}

/** The accounts that are unticked, and a function to change them. They stay so while the moderator looks at a member. */
function leftOut(store, atFirst) {
  let out = new Set(atFirst);
  const remembering = (action) => {
    try {
      action();
    } catch {} // Without storage they last as long as the view.
  };
  remembering(() => (out = new Set(JSON.parse(sessionStorage.getItem(store)) ?? out)));
  const change = (accounts, isOut) => {
    for (const account of accounts) out[isOut ? "add" : "delete"](account);
    remembering(() => sessionStorage.setItem(store, JSON.stringify([...out])));
  };
  return [out, change];
}

/** `chosen()` on the result gives the findings whose accounts are all still ticked. */
function groupFile({ group, findings }, page) {
  const { people, questions } = page;
  const leads = new Map(
    findings.toReversed().flatMap((finding) => finding.accounts.map((account) => [account, finding])),
  );
  const isWords = (name, value) =>
    typeof value === "string" && name !== "basis" && !questions[group.question]?.references.includes(name);
  const everybody = membersOf(findings);
  const flagged = new Set(membersOf(findings.filter(({ verdict }) => verdict === "flagged")));
  const doubtful = everybody.length > MOST_TICKED ? everybody.filter((account) => !flagged.has(account)) : [];
  const [out, leaveOut] = leftOut(`playtell-left-out ${page.scope} ${group.key}`, doubtful);
  const rows = everybody.map((account) => {
    const { verdict, reasons, facts = {}, settled } = leads.get(account);
    const box = make("input", {
      type: "checkbox",
      checked: !out.has(account) && "",
      "aria-label": `Include ${visible(people.name(account))}`,
    });
    box.onchange = () => leaveOut([account], !box.checked);
    const tags = [
      ...Object.entries(facts)
        .filter((fact) => isWords(...fact))
        .map(([, value]) => value),
      page.labelOf(account) ?? settled,
    ];
    const row = make(
      "li",
      {},
      settled ? make("span") : box,
      make(
        "span.title",
        {},
        people.link(account),
        unique(tags).map((text) => tag(text)),
      ),
      badge(verdict),
      make("span.why", {}, plainSentence(reasons[0], people)),
    );
    return Object.assign(row, { finding: leads.get(account) });
  });
  const members = make("ul.members", {}, rows);
  const tick = (words, checked) => {
    const onclick = () => {
      leaveOut(everybody, !checked);
      for (const box of members.querySelectorAll("input")) box.checked = checked;
      members.dispatchEvent(new Event("change", { bubbles: true }));
    };
    return make("button", { type: "button", onclick }, words);
  };
  const advice = doubtful.length
    ? "A group this large may hold bystanders, so those at review start unticked."
    : "Untick an account to leave it out.";
  const [isOne, labelled] = [
    findings.length === 1,
    (account) => [people.link(account), " ", tag(page.labelOf(account))],
  ];
  const element = make(
    "div.file",
    {},
    make(
      "div.identity",
      {},
      heading(page, 0, "who", isOne ? joined(findings[0].accounts.map(labelled), " and ") : groupTitle(group, page)),
      !isOne && make("p.muted.small", {}, `One decision covers all that are ticked. ${advice}`),
    ),
    everybody.length > FEW_MEMBERS && make("p.buttons", {}, tick("Tick all", true), tick("Untick all", false)),
    !isOne && make("div.roll", {}, members),
    findingsOf(findings.slice(0, 1), null, { ...page, namesThem: isOne }),
    !isOne &&
      folded(
        `The evidence of ${counted(findings.length - 1, "more finding")}`,
        findingsOf(findings.slice(1), null, page, false),
      ),
  );
  const chosen = () =>
    findings.filter(({ accounts, settled }) => !settled && !accounts.some((account) => out.has(account)));
  return Object.assign(element, { chosen });
}
