// What every screen needs from the browser: a useful Back button, its place kept when it is
// scrolled, and one action for a double click.
(() => {
  if (window.templateleakShell) return;
  window.templateleakShell = true;
  const main = () => document.querySelector("[data-testid=stMain]");
  let acted = false, stopScrolling = () => {};

  // A place is a screen of a data set, with the template that is open on it, if any.
  function placeOf(address) {
    const { pathname, searchParams } = new URL(address, location.href);
    const [data, page] = ["data", "page"].map((name) => searchParams.get(name) ?? "");
    return { pathname, page, key: JSON.stringify([pathname, data, page]) };
  }
  let place = placeOf(location.href);

  const rememberScroll = () => sessionStorage.setItem(place.key, main()?.scrollTop ?? 0);

  // The screen arrives piece by piece, so hold the position until it is drawn or the user acts.
  function scrollTo(top) {
    stopScrolling();
    const since = Date.now();
    const timer = setInterval(() => {
      const drawn = document.querySelector("[data-test-script-state=notRunning]");
      main()?.scrollTo({ top, behavior: "instant" });
      if (drawn && (!top || Date.now() - since > 2000)) stopScrolling();
    }, 40);
    stopScrolling = () => clearInterval(timer);
  }

  function arrive(address, isReturn) {
    const next = placeOf(address);
    if (next.key === place.key) return;
    const closesTemplate = next.pathname === place.pathname && place.page && !next.page;
    rememberScroll();
    place = next;
    scrollTo(isReturn || closesTemplate ? Number(sessionStorage.getItem(place.key)) : 0);
  }

  // Streamlit adds to the history for each parameter that it changes. Keep one entry for each
  // action that leads to another place, so that Back never passes through half-changed settings.
  const push = history.pushState.bind(history);
  history.pushState = (state, title, address) => {
    const isStep = acted && placeOf(address).key !== place.key;
    if (isStep) acted = false;
    arrive(address, false);
    isStep ? push(state, title, address) : history.replaceState(state, title, address);
  };
  addEventListener("popstate", () => {
    acted = false;
    arrive(location.href, true);
  });
  addEventListener("pagehide", rememberScroll);
  if (performance.getEntriesByType("navigation")[0]?.type !== "navigate") {
    scrollTo(Number(sessionStorage.getItem(place.key)));
  }
  for (const type of ["pointerdown", "keydown", "wheel"]) {
    addEventListener(type, () => {
      acted ||= type !== "wheel";
      stopScrolling();
    }, { capture: true, passive: true });
  }

  // By the second click, the button may act on something that the user has not seen.
  const REPEATABLE = "[data-testid=stPagination], [data-testid=stNumberInput], [class*=st-key-step_], [data-repeatable]";
  addEventListener("click", (event) => {
    const button = event.composedPath()[0].closest?.("button");
    if (event.detail < 2 || !button || button.closest(REPEATABLE)) return;
    event.stopImmediatePropagation();
    event.preventDefault();
  }, true);

  // A job's progress can appear far from the button that started it.
  addEventListener("animationstart", (event) => {
    if (acted && event.animationName === "tl-job") event.target.scrollIntoView({ block: "nearest" });
  });
})();
