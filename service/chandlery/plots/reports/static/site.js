// Draws each figure from the JSON embedded in its element.
//
// A click on a linked point dispatches "figure:select" with {kind, id, label}. Unless a listener
// cancels it, the object's page opens.
{
  const config = {
    responsive: true,
    displaylogo: false,
    modeBarButtons: [["zoom2d", "pan2d", "zoomIn2d", "resetScale2d", "toImage"]],
    toImageButtonOptions: { format: "svg" },
  };
  // A standalone file has this script inline, and no pages to link to.
  const isOnSite = Boolean(document.currentScript.src);

  const getSelection = ({ data: { meta, name }, customdata, hovertext, x, y }) => {
    const id = customdata ?? meta.id ?? meta.idTemplate.replace("{x}", x).replace("{y}", y);
    const escapedLabel = hovertext ?? name;
    const label = new DOMParser().parseFromString(escapedLabel, "text/html").body.textContent;
    return { kind: meta.kind, id, label };
  };

  const getUrl = ({ kind, id }, modelUrl) =>
    ({
      supernova: `/supernova?${new URLSearchParams({ name: id })}`,
      run: `/runs/${id}`,
      model: modelUrl && `${modelUrl}?${new URLSearchParams({ model: id })}`,
    })[kind];

  const selectPoint = (plot, point) => {
    if (!point.data.meta) return;
    const detail = getSelection(point);
    const event = new CustomEvent("figure:select", { detail, bubbles: true, cancelable: true });
    const url = getUrl(detail, plot.dataset.modelUrl);
    if (plot.dispatchEvent(event) && isOnSite && url) location.href = url;
  };

  for (const plot of document.querySelectorAll(".plot")) {
    // Plotly would turn a swipe into a zoom. Without touch events, it still gets a tap as a click.
    plot.addEventListener("touchstart", (event) => event.stopPropagation(), {
      capture: true,
      passive: true,
    });
    const { data, layout } = JSON.parse(plot.querySelector("script").textContent);
    Plotly.newPlot(plot, data, layout, config).then(() => {
      plot.on("plotly_click", ({ points: [point] }) => selectPoint(plot, point));
    });
  }
}
