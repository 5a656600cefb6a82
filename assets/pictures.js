// Shows markup from templateleak_core.views, where all of the user's text has been escaped.
const shown = new WeakMap();

export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".pictures");
  if (shown.get(root) !== data) {
    root.innerHTML = data;
    shown.set(root, data);
  }
  root.onclick = (event) => {
    const card = event.target.closest("[data-choice]");
    if (card) setTriggerValue("choice", card.dataset.choice);
  };
  root.oninput = (event) => {
    event.target.closest("figure").style.setProperty("--blend", event.target.value);
  };
}
