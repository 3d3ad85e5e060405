// Charts over time, drawn by uPlot.

import { attrs, fill, h } from "./dom.js";
import { dateTime, number, severities, shortNumber } from "./format.js";

const charts = new Map();
const resizing = new ResizeObserver((entries) => {
  for (const [box, chart] of charts) {
    if (!box.isConnected) {
      chart.plot?.destroy();
      resizing.unobserve(box);
      charts.delete(box);
    }
  }
  for (const { target, contentRect } of entries) {
    const chart = charts.get(target);
    const size = { width: Math.floor(contentRect.width), height: Math.floor(contentRect.height) };
    if (chart?.plot) chart.plot.setSize(size);
    else if (chart) chart.plot = chart.draw(size);
  }
});

// A canvas cannot use the style sheet's variables.
function colour(box, name) {
  box.style.color = `var(--${name})`;
  return getComputedStyle(box).color;
}

const day = 86_400;
const clock = [
  [30 * day, "{MMM} {YYYY}", null, null, null, null, null, null, 1],
  [day, "{MMM} {D}", null, null, null, null, null, null, 1],
  [60, "{HH}:{mm}", "\n{MMM} {D}", null, "\n{MMM} {D}", null, null, null, 1],
  [0.001, "{HH}:{mm}:{ss}", "\n{MMM} {D}", null, "\n{MMM} {D}", null, null, null, 1],
];

// series: [{label, tone, values, shown, style(colour)}], where shown is what the tip says if not values.
function timeChart({ selector, label, times, series, format, padding = 0, whole, onSelect }) {
  const tip = h("div.tip");
  const box = h(`div.chart${selector}`, attrs({ role: "img", "aria-label": label }), tip);
  const showTip = ({ cursor, over }) => {
    tip.classList.toggle("shown", cursor.idx !== null && cursor.left >= 0);
    if (cursor.idx === null) return;
    const lines = series.map((s) => ({ s, value: (s.shown ?? s.values)[cursor.idx] })).filter(({ value }) => value !== null);
    fill(tip, h("b", dateTime(times[cursor.idx] * 1000 - padding * 1000)), lines.map(({ s, value }) => h("div", h(`i.key.${s.tone}`), s.label, h("span", format(value)))));
    const left = over.offsetLeft + cursor.left;
    tip.style.left = `${left > box.clientWidth / 2 ? left - tip.offsetWidth - 12 : left + 12}px`;
  };
  const draw = (size) => {
    const axis = { stroke: colour(box, "faint"), font: `11px ${getComputedStyle(box).fontFamily}`, ticks: { show: false } };
    const grid = { stroke: colour(box, "line"), width: 1 };
    const picked = (plot) => plot.select.width > 2 && onSelect(...[0, plot.select.width].map((x) => 1000 * plot.posToVal(plot.select.left + x, "x")));
    const options = {
      ...size,
      padding: [10, 20, 0, 0],
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { x: Boolean(onSelect), setScale: false } },
      hooks: { setCursor: [showTip], setSelect: onSelect ? [picked] : [] },
      scales: { x: { range: () => [times[0] - (padding || 1), times.at(-1) + (padding || 1)] }, y: { range: (_, _min, max) => [0, 1.08 * (max || 1)] } },
      axes: [
        { ...axis, grid: { show: false }, size: 42, gap: 7, space: 60, values: clock, incrs: [1, 5, 15, 30, 60, 300, 900, 1800, 3600, 10_800, 21_600, 43_200, ...[1, 2, 7, 30, 90, 365, 3650, 36_500].map((n) => n * day)] },
        { ...axis, grid, size: 50, space: 28, values: (_, ticks) => ticks.map((tick) => (whole && !Number.isInteger(tick) ? "" : (whole ? shortNumber : format)(tick))) },
      ],
      series: [{}, ...series.map((s) => ({ points: { show: false }, ...s.style(colour(box, s.tone)) }))],
    };
    return new uPlot(options, [times, ...series.map((s) => s.values)], box);
  };
  charts.set(box, { draw });
  resizing.observe(box);
  return box;
}

function barChart({ start, step, stacks, ...rest }) {
  const times = Array.from(stacks[0].values, (_, i) => (start + (i + 0.5) * step) / 1000);
  // Each bar is drawn from the ground, over those that are stacked on it.
  const series = stacks.map((stack, level) => ({
    ...stack,
    shown: stack.values,
    values: times.map((_, i) => stacks.slice(level).reduce((sum, below) => sum + below.values[i], 0)),
    style: (paint) => ({ fill: paint, width: 0, paths: uPlot.paths.bars({ size: [0.78, 40] }) }),
  }));
  return timeChart({ times, series, padding: step / 2000, ...rest });
}

export const levelTones = ["high", "medium", "low"];

export function legend(entries) {
  return h("div.legend", entries.map(({ label, tone }) => h("span", h(`i.key.${tone}`), label)));
}

export const severityKeys = severities.map((label, level) => ({ label, tone: levelTones[level] }));

// onSelect gets the whole steps that were dragged over.
export function alertChart({ start, step, counts }, selector, onSelect) {
  const snapped = (time, round) => start + round((time - start) / step) * step;
  return barChart({
    start, step, selector, label: "Alerts over time", format: number, whole: true,
    stacks: severityKeys.map((key, level) => ({ ...key, values: counts[level] })),
    onSelect: (from, to) => onSelect(snapped(from, Math.floor), snapped(to, Math.ceil)),
  });
}

export function stackedChart(label, start, step, stacks, format) {
  return barChart({ start, step, stacks, format, label, selector: ".middling" });
}

// A point between two gaps makes no line.
function lonePoints({ data }, series) {
  return [...data[series].keys()].filter((i) => (data[series][i - 1] ?? data[series][i + 1] ?? null) === null);
}

// What was observed, as an area, and what to compare it with, as a dashed line.
export function comparisonChart(label, times, [observed, reference], format) {
  const series = [
    { ...observed, style: (paint) => ({ stroke: paint, width: 1.5, fill: paint.replace(")", ", 0.12)"), points: { show: true, filter: lonePoints, size: 4, fill: paint } }) },
    { ...reference, style: (paint) => ({ stroke: paint, width: 1.5, dash: [4, 4] }) },
  ];
  return timeChart({ selector: ".short", label, times, series, format });
}
