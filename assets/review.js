// Shows pairs from `blind_pair` in templateleak_core/reports/pictures/pair.py, and sends each
// answer again and again until the server has saved it.
const KEYS = { s: "same", d: "different", u: "unsure", z: "undo", b: "blend", "+": "in", "=": "in", "-": "out", 0: "fit" };
const MAX_ZOOM = 8, RESEND_MS = 3000, NAME_BOX = ".st-key-reviewer_visible input";
// Kept on the window, because the element is removed when the user opens another tab of the screen.
const state = (window.templateleakReview ??= { unsent: [], history: [], held: new Map(), zoom: 1, x: 0, y: 0, blended: false });

const button = (action, label, key) =>
  `<button data-action="${action}" aria-label="${label}">${label}<kbd>${key}</kbd></button>`;
const FRAME = `
  <div class="bar">
    ${button("same", "Same", "S")}${button("different", "Different", "D")}${button("unsure", "Unsure", "U")}
    ${button("undo", "Undo", "Z")}<span class="count" role="status"></span>
    <input type="range" aria-label="Balance" min="0" max="1" step="0.02" value="0.5">
    ${button("blend", "Blend", "B")}
    <button data-repeatable data-action="out" aria-label="Zoom out">−</button><button data-repeatable data-action="in" aria-label="Zoom in">+</button>
  </div>
  <div class="stage"></div>`;

export default function ({ data, parentElement, setStateValue }) {
  const root = parentElement.querySelector(".review");
  if (!root.firstChild) root.innerHTML = FRAME;
  const stage = root.querySelector(".stage");
  const find = (action) => root.querySelector(`[data-action=${action}]`);
  if (state.scope !== data.scope) Object.assign(state, { scope: data.scope, history: [], current: null });
  state.unsent = state.unsent.filter((event) => !data.handled.includes(event.id));
  // Pictures are large, so the server leaves out those that the last event said are held here.
  for (const pair of data.pairs) {
    if (pair.html) state.held.set(pair.key, pair.html);
    pair.html = state.held.get(pair.key);
  }
  const unsentHere = () => state.unsent.filter((event) => event.scope === data.scope);

  // The pair in view stays until it is answered, whatever another tab does meanwhile.
  function draw() {
    const last = new Map(unsentHere().map((event) => [event.row, event]));
    state.current ??= data.pairs.find((pair) => pair.html && !last.get(pair.row)?.answer);
    const shown = state.current ? `${data.scope} ${state.current.row}` : `none ${data.finished}`;
    if (stage.dataset.shown !== shown) {
      stage.dataset.shown = shown;
      const waiting = data.finished ? "Every page has an answer." : "Drawing more pairs…";
      stage.innerHTML = state.current ? state.current.html : `<p>${waiting}</p>`;
    }
    for (const action of ["same", "different", "unsure"]) find(action).disabled = !state.current;
    find("undo").disabled = !state.history.length;
    find("blend").setAttribute("aria-pressed", state.blended);
    root.classList.toggle("blended", state.blended);
    root.classList.toggle("zoomed", state.zoom > 1);
    for (const axis of "xy") state[axis] = Math.min(Math.max(state[axis], (1 - state.zoom) / 2), (state.zoom - 1) / 2);
    for (const name of ["zoom", "x", "y"]) stage.style.setProperty(`--${name}`, state[name]);
    root.querySelector(".count").textContent = unsentHere().length ? "Saving…" : `${data.answered} of ${data.total} saved`;
  }

  function send(event) {
    const id = [...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(16)).join("");
    state.held = new Map(data.pairs.filter((pair) => pair.html).map((pair) => [pair.key, pair.html]));
    const reviewer = document.querySelector(NAME_BOX)?.value;
    state.unsent.push({ ...event, id, reviewer, scope: data.scope, held: [...state.held.keys()] });
    setStateValue("events", [...state.unsent]);
    state.sent = Date.now();
    return id;
  }

  function zoom(factor) {
    const next = Math.min(Math.max(state.zoom * factor, 1), MAX_ZOOM);
    Object.assign(state, { x: (state.x * next) / state.zoom, y: (state.y * next) / state.zoom, zoom: next });
  }

  function act(action) {
    if (action === "blend") state.blended = !state.blended;
    else if (action === "in" || action === "out") zoom(action === "in" ? 1.5 : 1 / 1.5);
    else if (action === "fit") zoom(0);
    else if (action === "undo") {
      const done = state.history.pop();
      if (!done) return;
      send({ undo: done.id, row: done.pair.row });
      state.current = done.pair;
    } else if (state.current) {
      state.history.push({ pair: state.current, id: send({ answer: action, row: state.current.row }) });
      state.history = state.history.slice(-50);
      state.current = null;
      zoom(0);
    }
    draw();
  }

  root.onclick = (event) => {
    const action = event.target.closest("[data-action]")?.dataset.action;
    if (action) act(action);
  };
  root.oninput = (event) => stage.style.setProperty("--blend", event.target.value);
  stage.ondblclick = (event) => {
    const pane = event.target.closest(".pane")?.getBoundingClientRect();
    if (!pane) return;
    if (state.zoom > 1) return act("fit");
    const [x, y] = [(event.x - pane.x) / pane.width - 0.5, (event.y - pane.y) / pane.height - 0.5];
    Object.assign(state, { zoom: 3, x: -2 * x, y: -2 * y });
    draw();
  };
  stage.onpointermove = (event) => {
    const pane = event.target.closest(".pane");
    if (event.buttons !== 1 || !pane) return;
    state.x += event.movementX / pane.clientWidth;
    state.y += event.movementY / pane.clientHeight;
    draw();
  };

  const onKey = (event) => {
    if (event.key === "Enter" && event.target.matches?.(NAME_BOX)) return event.target.blur();
    const typing = event.composedPath()[0].matches?.("input:not([type=range], [type=checkbox]), textarea");
    const action = KEYS[event.key.toLowerCase()];
    const modified = event.altKey || ((event.ctrlKey || event.metaKey) && (action !== "undo" || event.shiftKey));
    if (!action || typing || modified || event.repeat || !root.isConnected) return;
    event.preventDefault();
    act(action);
  };
  state.stop?.();
  document.addEventListener("keydown", onKey);
  const timer = setInterval(() => {
    if (!state.unsent.length || Date.now() - state.sent < RESEND_MS) return;
    state.sent = Date.now();
    setStateValue("events", state.unsent.map((event) => ({ ...event, again: state.sent })));
  }, 500);
  const stop = () => {
    document.removeEventListener("keydown", onKey);
    clearInterval(timer);
  };
  state.stop = stop;
  window.onbeforeunload = (event) => void (state.unsent.length && event.preventDefault());
  draw();
  return stop;
}
