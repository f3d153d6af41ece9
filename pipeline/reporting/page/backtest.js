// The backtest page's charts, from `data`.
const picker = document.getElementById("picker"), period = document.getElementById("period");
const STEP = data.dated ? 1000 * data.step : data.step;
const POINTS_IN_A_PERIOD = 340;  // about two weeks of hours
let periods = [];

function drawSeries(id, title, series, from, to) {
  const part = (values) => values?.filter((_, i) => from <= series.x[i] && series.x[i] <= to), x = part(series.x);
  draw(id, title, [
    { name: series.band, colour: BLUE, x, y: part(series.low), top: part(series.high) },
    { name: "actual", colour: INK, x, y: part(series.actual) },
    { name: "forecast", colour: BLUE, x, y: part(series.forecast) },
  ], { dated: data.dated, zero: false });
}

function listPeriods() {
  const { x } = data.series[picker.selectedIndex], day = (time) => (data.dated ? label(time - (time % DAY), true) : label(time));
  periods = [];
  for (let i = 0; i < x.length; i += POINTS_IN_A_PERIOD) periods.push([x[i], x[Math.min(i + POINTS_IN_A_PERIOD, x.length) - 1]]);
  const chosen = Math.min(Math.max(period.selectedIndex, 0), periods.length - 1);
  period.replaceChildren();
  for (const [from, to] of periods) add(period, "option", {}, `${day(from)} to ${day(to)}`);
  period.selectedIndex = chosen;
}

function drawAll() {
  const series = data.series[picker.selectedIndex];
  drawSeries("forecast", series.name, series, ...periods[period.selectedIndex]);
  data.worst.forEach(([name, day], place) => {
    const length = data.dated ? Math.max(DAY, STEP) : data.horizon * STEP, margin = Math.max(length, 6 * STEP);
    const title = `${name}, ${label(day, data.dated)}`;
    drawSeries(`worst-${place}`, title, data.series.find((each) => each.name === name), day - margin, day + length + margin);
  });
  for (const [key, xTitle] of [["lead", "steps ahead"], ["hour", "hour of the day"]]) {
    const lines = data.errors[key]?.map((line, i, all) => ({ ...line, colour: i && i === all.length - 1 ? GREY : [BLUE, ORANGE][i] }));
    draw(key, "MAE", lines ?? [], { xTitle });
  }
}

for (const series of data.series) add(picker, "option", {}, series.name);
picker.onchange = () => { listPeriods(); drawAll(); };
period.onchange = drawAll;
[...document.querySelectorAll("#worst tr")].slice(1).forEach((row, place) => {
  row.onclick = () => {
    const [name, day] = data.worst[place];
    picker.selectedIndex = data.series.findIndex((series) => series.name === name);
    listPeriods();
    period.selectedIndex = periods.findIndex(([, to]) => to >= day);
    drawAll();
    picker.scrollIntoView();
  };
});
listPeriods();
drawAll();
addEventListener("resize", drawAll);
