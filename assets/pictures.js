// Shows markup from templateleak_core/reports/pictures, which has escaped all of the user's text.
const shown = new WeakMap(), clicked = new WeakMap();

function keepInView(outline, scrolled) {
  if (!outline) return;
  const top = outline.querySelector(".current")?.offsetTop ?? scrolled;
  const visible = top >= scrolled && top < scrolled + outline.clientHeight - 20;
  outline.scrollTop = visible ? scrolled : top - outline.clientHeight / 3;
}

// `top` is a fraction of the page's height.
function showTitle(root, top) {
  const page = root.querySelector(".reader figure");
  if (page && top) page.scrollTop = top * page.scrollHeight - page.clientHeight / 4;
}

export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".pictures");
  if (shown.get(root) !== data) {
    const scrolled = root.querySelector("nav")?.scrollTop ?? 0;
    root.innerHTML = data;
    shown.set(root, data);
    keepInView(root.querySelector("nav"), scrolled);
    showTitle(root, clicked.get(root) ?? root.querySelector(".current")?.dataset.top);
    clicked.delete(root);
  }
  root.onclick = (event) => {
    const card = event.target.closest("[data-choice]");
    if (card?.matches(".current")) return showTitle(root, card.dataset.top);
    if (card?.dataset.top) clicked.set(root, card.dataset.top);
    if (card) setTriggerValue("choice", card.dataset.choice);
  };
  root.oninput = (event) => {
    event.target.closest("figure").style.setProperty("--blend", event.target.value);
  };
}
