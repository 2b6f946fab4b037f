// The file beside the queue, with the report's ways of deciding.
const panel = document.querySelector(".case");
const ASK_FOR_IT = "scan with --account and the player's ID to get the whole file.";

/** A button that gives `label` to what `keysOf()` returns, or takes it back. */
function markButton(words, label, keysOf, shortcuts, alone = true) {
  const onclick = ({ detail: clicks }) => clicks < 2 && toggleMarks(keysOf(), label, alone);
  const hint = shortcuts && make("kbd", { "aria-hidden": true }, shortcuts[0]);
  const button = make(
    "button",
    { type: "button", onclick, "aria-keyshortcuts": shortcuts && [...shortcuts].join(" ") },
    words,
    " ",
    hint,
  );
  return Object.assign(button, { shortcuts, isPressed: () => allHave(keysOf(), label) });
}

/** `findingsOf()` returns what they decide, all of one question. */
function decisionButtons(question, findingsOf, { common = "cx", alone = true } = {}) {
  const { decisions } = questions[question];
  const labels = marking({ question, accounts: [""] });
  const keysOf = () =>
    findingsOf()
      .flatMap((finding) => marking(finding).keys)
      .filter((key) => alone || !markOn(key).alone);
  return ["confirm", "clear"].map((step, at) =>
    markButton(decisions[step], labels[step], keysOf, (decisions.keys[at] ?? "") + (common[at] ?? ""), alone),
  );
}

/** What was decided on a finding in this browser, in its question's words. */
function decisionOn(finding) {
  const { keys, confirm, clear } = marking(finding);
  const { decisions } = questions[finding.question];
  const words = new Map([
    [confirm, decisions.confirm],
    [clear, decisions.clear],
    ["exempt", "Exempt"],
  ]);
  const said = unique(keys.map((key) => words.get(marks.get(key)?.label)));
  return said.length > 1 ? "partly decided" : said[0] && `✓ ${said[0]}`;
}

const reportPage = {
  questions,
  people: new People(names, (account) => (rowOf.has(account) ? address({ account }) : null)),
  level: 2,
  scope: settings.identity,
  leavesOut: true,
  labelOf: (account) => cell("label", rowOf.get(account)),
  activity: async (account) =>
    (await activityOf(account)) ?? `To stay small, the report leaves out this player's activity: ${ASK_FOR_IT}`,

  async evidence(finding) {
    const evidence = await evidenceOf(finding);
    if (!evidence)
      return make("p.unpictured.muted.small", {}, `To stay small, the report leaves out these pictures: ${ASK_FOR_IT}`);
    const button = (reader) =>
      make(
        "button",
        {
          type: "button",
          title: "Save this as a page without other players' names and words",
          onclick: () => exportAppeal(finding, evidence, reader),
        },
        finding.accounts.length > 1
          ? ["Appeal of ", make("bdi", {}, this.people.name(reader))]
          : "Export for an appeal",
      );
    return [exhibits(evidence.pictures, this.people), make("p.buttons", {}, finding.accounts.map(button))];
  },

  decisions(finding, element) {
    if (!isSuspect(finding) && !finding.settled) return null;
    const isTicked = (_, at) => element.querySelector(`[data-session="${at}"]`)?.checked ?? true;
    const chosen = () => [{ ...finding, sessions: finding.sessions?.filter(isTicked) }];
    queueMicrotask(showMarks);
    return make("p.buttons.deciding", {}, decisionButtons(finding.question, chosen));
  },

  memberships: ({ findings }) =>
    unique(findings.map(({ group }) => group))
      .filter((group) => group?.size > 2)
      .map((group) =>
        make(
          "p.small",
          {},
          make("span.muted", {}, "In a group: "),
          make("a", { href: address({ group: group.key }) }, groupTitle(group, reportPage)),
        ),
      ),
};

/** The findings of the question `first` lead. */
function showPlayer(account, first) {
  const [file, key] = [fileOf(account), markKey(account)];
  file.findings.sort((a, b) => (b.question === first && isSuspect(b)) - (a.question === first && isSuspect(a)));
  const hasOwn = file.findings.some((finding) => finding.question === taught && isSuspect(finding));
  const note = make("input", {
    type: "text",
    "aria-label": "Note",
    placeholder: "Note",
    maxlength: 500,
    oninput: () => changeMarks([key], { note: note.value }),
  });
  return [
    playerFile(file, reportPage),
    make(
      "div.marking",
      { role: "group", "aria-label": "Mark this account" },
      make("span.muted", {}, "This account:"),
      taught && !hasOwn && decisionButtons(taught, () => [{ question: taught, accounts: [account] }], { common: "" }),
      markButton("Exempt", "exempt", () => [key], "e"),
      Object.assign(note, { key }),
    ),
  ];
}

function showGroup(entry) {
  const file = groupFile(entry, { ...reportPage, decisions: null });
  const count = Object.assign(make("span.muted"), {
    tally: () => `${counted(membersOf(file.chosen()).length, "account")}:`,
  });
  return [
    file,
    make(
      "div.marking",
      { role: "group", "aria-label": "Decide on the group" },
      count,
      decisionButtons(entry.group.question, file.chosen, { alone: false }),
    ),
  ];
}

function showMarks() {
  for (const button of panel.querySelectorAll("button")) if (button.isPressed) button.ariaPressed = button.isPressed();
  for (const each of panel.querySelectorAll(".marking > *")) {
    if (each.key && each.value !== markOn(each.key).note) each.value = markOn(each.key).note;
    if (each.tally) each.textContent = each.tally();
  }
  panel.querySelectorAll(".mark").forEach((each) => each.remove());
  for (const each of panel.querySelectorAll(".finding, .members li"))
    filled(each.querySelector(".subject, .title"), [tag(decisionOn(each.finding), "mark")]);
}

/** A key decides the finding that has the focus, or else the first that is open. */
function pressShortcut(key) {
  const within = (element) =>
    [...(element?.querySelectorAll("button") ?? [])].find(
      (each) => each.shortcuts?.includes(key) && each.checkVisibility(),
    );
  (within(document.activeElement.closest(".finding")) ?? within(panel))?.click();
}

panel.addEventListener("change", showMarks);
document.addEventListener("marks", showMarks);
