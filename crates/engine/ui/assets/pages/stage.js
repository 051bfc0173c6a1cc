// One attempt at a stage, down to its tasks.

import { BusySlots, Timeline } from "../charts.js";
import { bytes, number, time, unlessZero } from "../format.js";
import { Expandable, Facts, Findings, Status, Table, amount, holder, html, statusColumn } from "../parts.js";

const MEASURES = {
  time: ["Duration", time],
  records: ["Records read", number],
  input: ["Input", bytes],
  shuffleRead: ["Shuffle read", bytes],
  shuffleWrite: ["Shuffle write", bytes],
  spilled: ["Spill", bytes],
};

function Quantiles({ of }) {
  const rows = Object.keys(MEASURES).filter((measure) => of[measure].at(-1) > 0);
  const column = (title, at) => ({ title, kind: "number", show: (measure) => MEASURES[measure][1](of[measure][at]) });
  const columns = [{ title: "", show: (measure) => MEASURES[measure][0] }, ...["Min", "25%", "Median", "75%", "95%", "Max"].map(column)];
  return html`<${Table} id="quantiles" of=${rows} columns=${columns} empty="No task has succeeded." />`;
}

// The line of a traceback that says what went wrong comes last, and ours comes second.
function gist(error) {
  const lines = error.split("\n");
  const cause = error.startsWith("Traceback") ? lines.findLast((line) => /^[\w.]+(: |$)/.test(line) && !line.startsWith("hint")) : lines[1];
  return (error.startsWith("executor") ? lines[0] : (cause ?? lines[0])).trim().slice(0, 300);
}

function Tasks({ tasks, stage }) {
  const columns = [
    amount("Partition", "partition", String, { sort: "partition" }),
    amount("Task", "id", String, { sort: "id" }),
    { title: "Attempt", kind: "number", sort: "attempt", show: (task) => `${task.attempt}${task.speculative ? " (speculative)" : ""}` },
    { ...statusColumn, sort: "status" },
    { title: "Locality level", sort: "locality", show: (task) => task.locality },
    { title: "Executor", sort: "executor", show: holder },
    amount("Launched", "started", (started) => `+${time(started - stage.started)}`, { sort: "started" }),
    ...Object.entries(MEASURES).map(([field, [title, show]]) => amount(title, field, unlessZero(show), { sort: field })),
  ].map((column) => ({ ...column, reversible: true }));
  const detail = (task) => task.error && html`<${Expandable} key=${task.id} text=${task.error} summary=${gist(task.error)} />`;
  return html`<${Table} id="tasks" of=${tasks} columns=${columns} detail=${detail} empty="No task has started, or none is still retained." />`;
}

export function StagePage({ stage, attempts, slots, quantiles, localities, lanes, busy, tasks, findings }) {
  const { succeeded, running, failed, killed } = stage.counts;
  const all = succeeded + running + failed + killed;
  const others = attempts.filter((it) => it !== stage.attempt).map((it) => html`<a href="#/stages/${stage.id}/${it}">${it}</a>${" "}`);
  const facts = {
    Job: html`<a href="#/jobs/${stage.job}">${stage.job}</a>`,
    "Other attempts": others.length > 0 && others,
    Duration: time(stage.time),
    "Time in tasks": time(stage.taskTime),
    Tasks: `${number(succeeded)} of ${number(stage.tasks)} done${failed ? `, ${number(failed)} failed` : ""}`,
    Retained: tasks.total < all && `${number(tasks.total)} (spark.ui.retainedTasks)`,
    Locality: Object.entries(localities).map(([level, count]) => `${number(count)} ${level}`).join(", "),
  };
  return html`
    <h1>Stage ${stage.id}${stage.attempt ? ` (retry ${stage.attempt})` : ""}: ${stage.name}<${Status} of=${stage.status} /></h1>
    <${Facts} of=${facts} />
    <${Findings} of=${findings} />
    ${tasks.total > 0 &&
    html`
      <div class="pair">
        <div><h2>Tasks that succeeded</h2><${Quantiles} of=${quantiles} /></div>
        <div><h2>Busy slots</h2><${BusySlots} busy=${busy} slots=${slots} length=${stage.time} /></div>
      </div>
      <h2>Timeline</h2>
      <${Timeline} lanes=${lanes} length=${stage.time} />
    `}
    <h2>Tasks</h2>
    <${Tasks} tasks=${tasks} stage=${stage} />
  `;
}
