// Replays a track. It listens on the document, so it also serves evidence that is added to the page later.
(() => {
  const LONGEST_PAUSE = 1; // Seconds: a gap in the log is not waited out.
  const timers = new WeakMap();

  const stepsOf = (replay) => JSON.parse(replay.dataset.steps);

  function show(replay, steps, at) {
    const [, x, y, across, up, reading] = steps[at];
    const [onRoute, onSpeed] = replay.querySelectorAll(".cursor");
    onRoute.cx.baseVal.value = x;
    onRoute.cy.baseVal.value = y;
    onSpeed.cx.baseVal.value = across;
    onSpeed.cy.baseVal.value = up;
    const slider = replay.querySelector("input");
    slider.value = at;
    slider.ariaValueText = replay.querySelector(".reading").textContent = reading;
  }

  function pause(replay) {
    clearTimeout(timers.get(replay));
    timers.delete(replay);
    replay.querySelector("button").textContent = "Play";
  }

  function play(replay, steps, at) {
    show(replay, steps, at);
    if (at + 1 === steps.length || !replay.isConnected) return pause(replay);
    const wait = Math.min(steps[at + 1][0] - steps[at][0], LONGEST_PAUSE);
    timers.set(replay, setTimeout(play, 1000 * wait, replay, steps, at + 1));
  }

  document.addEventListener("input", ({ target }) => {
    const replay = target.closest(".replay");
    if (!replay) return;
    pause(replay);
    show(replay, stepsOf(replay), target.valueAsNumber);
  });

  document.addEventListener("click", ({ target }) => {
    if (!target.matches(".replay button")) return;
    const replay = target.closest(".replay");
    if (timers.has(replay)) return pause(replay);
    const steps = stepsOf(replay);
    const at = replay.querySelector("input").valueAsNumber;
    target.textContent = "Pause";
    play(replay, steps, at + 1 === steps.length ? 0 : at);
  });
})();
