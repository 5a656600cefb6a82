// Draws the report's charts, and offers each chart and picture as a PNG for a slide.
const SLIDE = { width: 960, height: 540, scale: 2 };

function offer(element, name, makePng) {
  const button = Object.assign(document.createElement("button"), { className: "slide", textContent: "Save for a slide" });
  button.setAttribute("aria-label", `Save for a slide: ${name}`);
  button.onclick = async () => {
    Object.assign(document.createElement("a"), { href: await makePng(), download: `${name}.png` }).click();
  };
  element.after(button);
}

// A browser draws HTML on a canvas only from inside an SVG picture, which needs its own styles.
async function pngOf(element) {
  const margin = 24, { width, height } = element.getBoundingClientRect();
  const [wide, high] = [width, height].map((side) => Math.ceil(side) + 2 * margin);
  const copy = document.createElement("div");
  copy.style.cssText = `width: ${width}px; padding: ${margin}px`;
  copy.append(document.querySelector("style").cloneNode(true), element.cloneNode(true));
  for (const button of copy.querySelectorAll(".slide")) button.style.visibility = "hidden";
  const picture = new Image();
  picture.src = "data:image/svg+xml," + encodeURIComponent(
    `<svg xmlns="http://www.w3.org/2000/svg" width="${wide}" height="${high}" style="background: #fff">` +
    `<foreignObject width="100%" height="100%">${new XMLSerializer().serializeToString(copy)}</foreignObject></svg>`
  );
  await picture.decode();
  const canvas = Object.assign(document.createElement("canvas"), { width: wide * SLIDE.scale, height: high * SLIDE.scale });
  canvas.getContext("2d").drawImage(picture, 0, 0, canvas.width, canvas.height);
  return canvas.toDataURL();
}

for (const chart of document.querySelectorAll(".chart")) {
  const { data, layout } = JSON.parse(chart.dataset.figure), name = chart.getAttribute("aria-label");
  const font = { family: getComputedStyle(chart).fontFamily, size: 12, color: "#1b2430" };
  chart.style.height = `${layout.height}px`;
  Plotly.newPlot(chart, data, { ...layout, font }, {
    responsive: true,
    displaylogo: false,
    modeBarButtons: [["zoom2d", "pan2d", "resetScale2d"]],
  });
  offer(chart, name, () => {
    const large = { ...JSON.parse(chart.dataset.figure).layout, font: { ...font, size: 18 }, margin: { l: 30, r: 30, t: 60, b: 30 } };
    return Plotly.toImage({ data, layout: large }, SLIDE);
  });
}
for (const pictures of document.querySelectorAll(".pictures")) {
  offer(pictures, pictures.closest("section").querySelector("h2").textContent, () => pngOf(pictures));
}
