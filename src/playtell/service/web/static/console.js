// The console's buttons and keys. A button with `data-url` sends its `data-fields`, and the named controls of its form
// or dialog, to the API as JSON. `data-then` is the page that follows, where {name} stands for a field of the reply.
// With `data-shows`, the reply is shown on this page instead.
(() => {
  "use strict";
  const one = (selector) => document.querySelector(selector);
  const draft = one("[data-draft]")?.dataset.draft;
  const UNREACHABLE = "playtell did not answer, so this may not have been saved. Reload the page to see.";
  let busy = false;

  // The note is one text in several boxes. It outlasts a refusal, a reload and a new login.
  function showNote(text) {
    for (const box of document.querySelectorAll("[data-draft]")) if (box.value !== text) box.value = text;
  }

  function valueOf({ value, type, dataset }) {
    if (type === "datetime-local") return `${value}Z`;
    return "number" in dataset ? Number(value) : value;
  }

  function complain(sentence, isStale = false) {
    one("dialog[open]")?.close();
    one("#shown")?.replaceChildren();
    one("#problem span").textContent = sentence;
    one("#problem a").hidden = !isStale;
    one("#problem").hidden = busy = false;
  }

  async function send(button) {
    const { url, fields = "{}", then, method = "POST" } = button.dataset;
    const controls = [...(button.closest("dialog, form")?.querySelectorAll("[name]") ?? [])];
    if (busy || !controls.every((control) => control.reportValidity())) return;
    const body = JSON.parse(fields);
    for (const control of controls) if (control.value && !control.disabled) body[control.name] = valueOf(control);
    busy = true;
    if (button.dataset.shows) one("#shown").replaceChildren(make("p.notice", {}, "Working. A large window can take a minute."));
    const request = { method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
    const reply = await fetch(url, request).catch(() => null);
    const answer = (await reply?.json().catch(() => null)) ?? {};
    if (reply?.status === 401 && url !== "/login") {
      const back = new URLSearchParams({ next: location.pathname + location.search, unsaved: true });
      return location.assign(url === "/logout" ? "/login" : `/login?${back}`);
    }
    if (!reply?.ok) return complain(answer.error ?? UNREACHABLE, !answer.error || reply.status === 409);
    if (button.dataset.shows) {
      busy = false;
      one("#problem").hidden = true;
      return one("#shown").replaceChildren(...REPLIES[button.dataset.shows](answer, body, button.dataset));
    }
    if (url === "/logout") sessionStorage.clear();
    else if (body.note) sessionStorage.removeItem(draft);
    if (then) location.assign(then.replace(/{(\w+)}/g, (_, name) => encodeURIComponent(answer[name])));
    else location.reload();
  }

  document.addEventListener("click", (event) => {
    const button = event.target.closest("[data-url], [data-opens], [data-closes]");
    if (!button) return;
    event.preventDefault();
    // The second half of a double click lands on whatever the first has put there.
    if (event.detail > 1 || button.closest("dialog:not([open])")) return;
    if ("opens" in button.dataset) button.nextElementSibling.showModal();
    else if ("closes" in button.dataset) button.closest("dialog").close();
    else send(button);
  });

  document.addEventListener("input", ({ target }) => {
    // A duration, and whom it is for, wait for a sanction. A warning lasts no time.
    if (target.name === "sanction")
      for (const more of target.closest("dialog").querySelectorAll("[data-of-sanction]"))
        more.disabled = !target.value || (target.value === "warn" && more.name === "duration");
    if (!target.dataset.draft) return;
    sessionStorage.setItem(draft, target.value);
    showNote(target.value);
  });

  function step(by) {
    const links = [...document.querySelectorAll("a[data-row]")];
    links[Math.max(0, Math.min(links.length - 1, links.indexOf(document.activeElement) + by))]?.focus();
  }

  // A key only opens a decision's dialog. Deciding takes Ctrl+Enter, which is in no text that anybody types.
  document.addEventListener("keydown", (event) => {
    const dialog = one("dialog[open]");
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.repeat && !event.isComposing) {
      const button = (dialog ?? event.target.closest("form"))?.querySelector("[data-url]");
      if (button) event.preventDefault();
      return button?.click();
    }
    if (dialog || event.ctrlKey || event.metaKey || event.altKey) return;
    // For a moment after a dialog has closed, the focus can still be inside it.
    if (event.target.matches(":is(input, textarea, select):not(dialog *, [type=checkbox])")) return event.key === "Escape" && event.target.blur();
    const target = one(`[data-key="${CSS.escape(event.key)}"]`);
    if (!target) return ["j", "k"].includes(event.key) && step(event.key === "j" ? 1 : -1);
    event.preventDefault();
    if (event.repeat) return;
    if (target.matches("input")) target.focus();
    else target.click();
  });

  addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
  if (draft) showNote(sessionStorage.getItem(draft) ?? "");
  if (one("[data-reload]")) setInterval(() => one("dialog[open]") || location.reload(), 3000);
})();
