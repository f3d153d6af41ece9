// The nightly report's charts, from `data`.
const line = (rows, x, y, name, colour, scale = 1) => ({
  name, colour, x: rows.map((row) => +row[x]), y: rows.map((row) => (row[y] == null ? null : scale * row[y])),
});
const against = (rows, x) => [line(rows, x, "naive", "seasonal naive", GREY), line(rows, x, "mae", "issued", BLUE)];
const picker = document.getElementById("picker");

function drawForecast() {
  const series = data.series[picker.selectedIndex];
  const { past, ahead } = data.series.findLast((each, i) => i <= picker.selectedIndex && each.past);
  draw("forecast", series.name, [
    { name: "actual", colour: INK, x: past, y: series.actual },
    { name: "forecast", colour: BLUE, x: ahead, y: series.forecast },
    { name: series.band, colour: BLUE, x: ahead, y: series.low, top: series.high },
  ], { dated: data.dated, zero: false });
}

function drawAll() {
  if (picker) drawForecast();
  const overTime = { dated: data.dated, xTitle: "forecast's origin" }, byLead = { xTitle: "steps ahead" };
  draw("realised", "MAE", against(data.byOrigin, "x"), overTime);
  draw("coverage", "Actuals inside the band, %", [line(data.byOrigin, "x", "coverage", "issued", BLUE, 100)], overTime);
  draw("lead", "Held-out MAE", data.methods.map(
    (name, i) => line(data.byLead, "lead", name, name, [BLUE, ORANGE, GREY][i])).reverse(), byLead);
  draw("realised-lead", "Realised MAE", against(data.realisedByLead, "lead"), byLead);
}

if (picker) {
  for (const series of data.series) add(picker, "option", {}, series.name);
  picker.onchange = drawForecast;
}
drawAll();
addEventListener("resize", drawAll);  // in MLflow's frame, the page may load before it has a width
