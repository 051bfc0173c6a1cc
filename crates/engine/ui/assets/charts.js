// A stage's tasks over time.

import { number, time } from "./format.js";
import { Drawing, holder, html } from "./parts.js";

export function Timeline({ lanes, length }) {
  const share = (micros) => `${(100 * micros) / Math.max(length, 1)}%`;
  const bar = ([from, to, status, count, partition]) => {
    const what = count > 1 ? `${number(count)} tasks` : `Partition ${partition}`;
    return html`<i class=${status} title="${what}: ${time(to - from)}, ${status}" style=${{ left: share(from), width: share(to - from) }} />`;
  };
  return html`
    <div class="card padded lanes">
      ${lanes.rows.map((lane) => html`<span>Executor ${holder(lane)}, slot ${lane.slot}</span><div class="lane">${lane.bars.map(bar)}</div>`)}
      <span class="faint">${lanes.total > lanes.rows.length ? `and ${number(lanes.total - lanes.rows.length)} more` : ""}</span>
      <div class="axis">${[0, 1, 2, 3, 4].map((step) => html`<span>${time((length * step) / 4)}</span>`)}</div>
    </div>
  `;
}

export function BusySlots({ busy, slots, length }) {
  const isDark = matchMedia("(prefers-color-scheme: dark)").matches;
  return html`<${Drawing} class="card" of=${{ busy, slots, length, isDark }} draw=${plot} />`;
}

function plot({ busy, slots, length }, holder) {
  // A canvas does not know the theme's variables.
  const colour = (name) => {
    holder.style.color = `var(--${name})`;
    return getComputedStyle(holder).color;
  };
  const axis = { stroke: colour("faint"), grid: { stroke: colour("line"), width: 1 }, ticks: { show: false } };
  const stroke = colour("bar");
  const options = {
    width: holder.clientWidth,
    height: 196,
    padding: [14, 28, 0, 0],
    legend: { show: false },
    cursor: { show: false },
    scales: { x: { time: false }, y: { range: [0, Math.max(slots, ...busy, 1)] } },
    axes: [
      { ...axis, size: 32, space: 80, values: (_, ticks) => ticks.map(time) },
      { ...axis, size: 44, incrs: [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000] },
    ],
    series: [{}, { stroke, width: 1.5, fill: stroke.replace("rgb", "rgba").replace(")", ", 0.25)"), points: { show: false } }],
  };
  holder.chart?.destroy();
  holder.chart = new uPlot(options, [busy.map((_, at) => ((at + 0.5) * length) / busy.length), busy]);
  return holder.chart.root;
}
