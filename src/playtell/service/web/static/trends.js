// The charts of the Trends page. Each axis starts at zero, and a week without a figure stays blank.
(() => {
  const weeks = JSON.parse(document.querySelector("[data-weeks]")?.dataset.weeks ?? "[]");
  const day = ({ week }) => new Date(week).toLocaleDateString("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });
  const percent = (share) => `${number(100 * share)}%`;

  function axes(highest, spell) {
    const [canvas, slot] = [framed(BOTTOM, ""), ruler(0, weeks.length, LEFT, RIGHT)];
    const [, step] = ruler(0, highest, 0, 1).ticks;
    const level = ruler(0, step * Math.ceil(highest / step - 1e-9), BOTTOM, TOP);
    for (let tick = 0; tick < level.high + step / 2; tick += step) canvas.rule(LEFT, RIGHT, level(tick), spell(tick));
    labelSlots(canvas, slot, weeks.map(day));
    return { canvas, slot, level };
  }

  /** Each of the `series` is a role, its meaning, and a function from a week to its count. */
  function bars(...series) {
    const totals = weeks.map((week) => series.reduce((sum, [, , of]) => sum + of(week), 0));
    const { canvas, slot, level } = axes(Math.max(TICKS, ...totals), number);
    weeks.forEach((week, at) => {
      let base = 0;
      for (const [role, meaning, of] of series.filter(([, , of]) => of(week)))
        canvas.box(role, [slot(at + 0.15), level(base)], [slot(at + 0.85), level((base += of(week)))], `${day(week)}: ${grouped(of(week))} ${meaning}`);
      if (!base && week.accounts !== null) canvas.lines("deep", [[[slot(at + 0.15), level(0)], [slot(at + 0.85), level(0)]]], `${day(week)}: none`);
    });
    canvas.legend = series;
    return canvas;
  }

  function shares(name, highest) {
    const { canvas, slot, level } = axes(highest ?? Math.max(0.01, ...weeks.map((week) => week[name]?.high ?? 0)), percent);
    weeks.forEach((week, at) => {
      if (!week[name]) return;
      const [{ estimate, low, high }, x] = [week[name], slot(at + 0.5)];
      const tip = `${day(week)}: ${percent(estimate)} (${percent(low)} to ${percent(high)})`;
      canvas.lines("pale thick", [[[x, level(low)], [x, level(high)]]], tip);
      canvas.dots("deep", [[x, level(estimate)]], tip);
    });
    canvas.legend = [["deep", name === "upheld" ? "share" : "estimate"], ["pale", "95% interval"]];
    return canvas;
  }

  const charts = {
    suspects: () => bars(["deep", "flagged", (week) => week.flagged], ["pale", "to review", (week) => week.review]),
    decisions: () => bars(["deep", "upheld", (week) => week.confirmed], ["pale", "not upheld", (week) => week.cleared + week.exempt + week.overturned]),
    bots: () => shares("share_of_bots"),
    upheld: () => shares("upheld", 1),
  };
  for (const place of document.querySelectorAll("[data-chart]")) place.replaceWith(charts[place.dataset.chart]().chart(place.dataset.title));
})();
