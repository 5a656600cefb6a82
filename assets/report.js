for (const chart of document.querySelectorAll(".chart")) {
  const { data, layout } = JSON.parse(chart.dataset.figure);
  const font = { family: getComputedStyle(chart).fontFamily, size: 12, color: "#1b2430" };
  Plotly.newPlot(chart, data, { ...layout, font }, {
    displaylogo: false,
    modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]],
  });
}
