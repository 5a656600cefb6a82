// Shows pairs from templateleak_core.views.blind_pair, and sends each answer until it is saved.
const KEYS = { s: "same", d: "different", u: "unsure", z: "undo", b: "blend", "+": "in", "=": "in", "-": "out", 0: "fit" };
const MAX_ZOOM = 8, RESEND_MS = 3000, NAME_BOX = ".st-key-reviewer_visible input";
// It outlives the element, which goes when the user looks at another tab.
const desk = (window.templateleakDesk ??= { unsent: [], history: [], held: new Map(), zoom: 1, x: 0, y: 0, blended: false });

const button = (action, label, key) =>
  `<button data-action="${action}" aria-label="${label}">${label}<kbd>${key}</kbd></button>`;
const FRAME = `
  <div class="bar">
    ${button("same", "Same", "S")}${button("different", "Different", "D")}${button("unsure", "Unsure", "U")}
    ${button("undo", "Undo", "Z")}<span class="count" role="status"></span>
    <input type="range" aria-label="Balance" min="0" max="1" step="0.02" value="0.5">
    ${button("blend", "Blend", "B")}
    <button data-action="out" aria-label="Zoom out">−</button><button data-action="in" aria-label="Zoom in">+</button>
  </div>
  <div class="stage"></div>`;

export default function ({ data, parentElement, setStateValue }) {
  const root = parentElement.querySelector(".review");
  if (!root.firstChild) root.innerHTML = FRAME;
  const stage = root.querySelector(".stage");
  const find = (action) => root.querySelector(`[data-action=${action}]`);
  if (desk.scope !== data.scope) Object.assign(desk, { scope: data.scope, history: [], current: null });
  desk.unsent = desk.unsent.filter((event) => !data.handled.includes(event.id));
  // Pictures are large, so the server leaves out those that the last event said are held here.
  for (const pair of data.pairs) {
    if (pair.html) desk.held.set(pair.key, pair.html);
    pair.html = desk.held.get(pair.key);
  }
  const own = () => desk.unsent.filter((event) => event.scope === data.scope);

  // The pair in view stays until it is answered, whatever another tab does meanwhile.
  function draw() {
    const last = new Map(own().map((event) => [event.row, event]));
    desk.current ??= data.pairs.find((pair) => pair.html && !last.get(pair.row)?.answer);
    const shown = desk.current ? `${data.scope} ${desk.current.row}` : `none ${data.finished}`;
    if (stage.dataset.shown !== shown) {
      stage.dataset.shown = shown;
      const waiting = data.finished ? "Every page has an answer." : "Drawing more pairs…";
      stage.innerHTML = desk.current ? desk.current.html : `<p>${waiting}</p>`;
    }
    for (const action of ["same", "different", "unsure"]) find(action).disabled = !desk.current;
    find("undo").disabled = !desk.history.length;
    find("blend").setAttribute("aria-pressed", desk.blended);
    root.classList.toggle("blended", desk.blended);
    root.classList.toggle("zoomed", desk.zoom > 1);
    for (const axis of "xy") desk[axis] = Math.min(Math.max(desk[axis], (1 - desk.zoom) / 2), (desk.zoom - 1) / 2);
    for (const name of ["zoom", "x", "y"]) stage.style.setProperty(`--${name}`, desk[name]);
    root.querySelector(".count").textContent = own().length ? "Saving…" : `${data.answered} of ${data.total} saved`;
  }

  function send(event) {
    const id = [...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(16)).join("");
    desk.held = new Map(data.pairs.filter((pair) => pair.html).map((pair) => [pair.key, pair.html]));
    const reviewer = document.querySelector(NAME_BOX)?.value;
    desk.unsent.push({ ...event, id, reviewer, scope: data.scope, held: [...desk.held.keys()] });
    setStateValue("events", [...desk.unsent]);
    desk.sent = Date.now();
    return id;
  }

  function zoom(factor) {
    const next = Math.min(Math.max(desk.zoom * factor, 1), MAX_ZOOM);
    Object.assign(desk, { x: (desk.x * next) / desk.zoom, y: (desk.y * next) / desk.zoom, zoom: next });
  }

  function act(action) {
    if (action === "blend") desk.blended = !desk.blended;
    else if (action === "in" || action === "out") zoom(action === "in" ? 1.5 : 1 / 1.5);
    else if (action === "fit") zoom(0);
    else if (action === "undo") {
      const done = desk.history.pop();
      if (!done) return;
      send({ undo: done.id, row: done.pair.row });
      desk.current = done.pair;
    } else if (desk.current) {
      desk.history.push({ pair: desk.current, id: send({ answer: action, row: desk.current.row }) });
      desk.history = desk.history.slice(-50);
      desk.current = null;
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
    if (desk.zoom > 1) return act("fit");
    const [x, y] = [(event.x - pane.x) / pane.width - 0.5, (event.y - pane.y) / pane.height - 0.5];
    Object.assign(desk, { zoom: 3, x: -2 * x, y: -2 * y });
    draw();
  };
  stage.onpointermove = (event) => {
    const pane = event.target.closest(".pane");
    if (event.buttons !== 1 || !pane) return;
    desk.x += event.movementX / pane.clientWidth;
    desk.y += event.movementY / pane.clientHeight;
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
  desk.stop?.();
  document.addEventListener("keydown", onKey);
  const timer = setInterval(() => {
    if (!desk.unsent.length || Date.now() - desk.sent < RESEND_MS) return;
    desk.sent = Date.now();
    setStateValue("events", desk.unsent.map((event) => ({ ...event, again: desk.sent })));
  }, 500);
  const stop = () => {
    document.removeEventListener("keydown", onKey);
    clearInterval(timer);
  };
  desk.stop = stop;
  window.onbeforeunload = (event) => void (desk.unsent.length && event.preventDefault());
  draw();
  return stop;
}
