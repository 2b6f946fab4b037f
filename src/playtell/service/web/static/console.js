// The console's buttons and keys. A form is posted to the API as JSON; `data-then` says which page follows.
(() => {
  "use strict";
  const one = (selector) => document.querySelector(selector);
  let armed = null;

  function fieldsOf(form) {
    const fields = {};
    for (const { name, value, type, dataset } of form.elements) {
      if (!name || !value) continue;
      if (type === "datetime-local") fields[name] = `${value}Z`;
      else fields[name] = "number" in dataset ? Number(value) : value;
    }
    return fields;
  }

  async function send(form, button) {
    const { question, then, method = "POST" } = button.dataset;
    if (question && !confirm(question)) return;
    button.disabled = true;
    try {
      const headers = { "Content-Type": "application/json" };
      const reply = await fetch(button.getAttribute("formaction"), { method, headers, body: JSON.stringify(fieldsOf(form)) });
      if (!reply.ok) throw new Error((await reply.json()).error);
      if (then) location.assign(then);
      else location.reload();
    } catch (error) {
      Object.assign(one("#problem"), { textContent: error.message, hidden: false });
      button.disabled = false;
    }
  }

  document.addEventListener("submit", (event) => {
    if (!event.submitter?.hasAttribute("formaction")) return;
    event.preventDefault();
    send(event.target, event.submitter);
  });

  // A decision by keyboard takes two steps, so that a stray key decides nothing: its key, a note, then Enter.
  function arm(button) {
    armed?.classList.remove("armed");
    armed = button;
    armed?.classList.add("armed");
    const note = one("#note");
    if (!note) return;
    note.placeholder = armed ? `Note, then Enter to ${armed.dataset.arms}. Esc cancels.` : "Note";
    if (armed) note.focus();
  }

  function step(by) {
    const links = [...document.querySelectorAll("a[data-row]")];
    links[Math.max(0, Math.min(links.length - 1, links.indexOf(document.activeElement) + by))]?.focus();
  }

  function whileTyping(event) {
    if (event.key === "Escape") {
      arm(null);
      event.target.blur();
    } else if (event.key === "Enter" && event.target.id === "note" && armed && !event.shiftKey && !event.isComposing) {
      event.preventDefault();
      armed.click();
    }
  }

  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.matches("input, textarea, select")) return whileTyping(event);
    const target = one(`[data-key="${CSS.escape(event.key)}"]`);
    if (!target) return "jk".includes(event.key) && step(event.key === "j" ? 1 : -1);
    event.preventDefault();
    if (event.repeat) return;
    if (target.dataset.arms) arm(target);
    else if (target.matches("input")) target.focus();
    else target.click();
  });

  if (one("[data-reload]")) setTimeout(() => location.reload(), 3000);
})();
