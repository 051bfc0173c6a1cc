// Jobs, lists of stages, a dataset's lineage, and findings.

import { bytes, number, time, unlessZero } from "../format.js";
import { Dag, Facts, Failure, Findings, Name, Progress, Status, Table, amount, durationColumn, html, startedAt, startedColumn, statusColumn } from "../parts.js";

const byTime = { ...durationColumn, sort: "time" };

const Cancel = ({ job, cancel }) =>
  cancel && job.status === "running" && html`<button onClick=${() => confirm(`Cancel job ${job.id}?`) && cancel(job.id)}>Cancel</button>`;

function stagesOf(job) {
  const notes = [job.skipped && `${number(job.skipped)} skipped`, job.retries && `${number(job.retries)} retried`].filter(Boolean);
  return `${number(job.stagesDone)}/${number(job.stages)}${notes.length ? ` (${notes.join(", ")})` : ""}`;
}

export function JobTable({ jobs, app, cancel }) {
  const columns = [
    amount("Job", "id", String),
    { title: "Description", kind: "wide", show: (job) => html`<${Name} of=${job} href="#/jobs/${job.id}" />` },
    { title: "", show: (job) => html`<${Cancel} job=${job} cancel=${cancel} />` },
    statusColumn,
    startedColumn(app),
    byTime,
    { title: "Stages", show: stagesOf },
    { title: "Tasks", show: (job) => html`<${Progress} of=${job} />` },
  ];
  return html`<${Table} id="jobs" of=${jobs} columns=${columns} empty="No job has run yet. An action such as count starts one." />`;
}

function StageTable({ stages }) {
  const size = unlessZero(bytes);
  const columns = [
    { title: "Stage", kind: "number", show: (stage) => (stage.attempt ? `${stage.id} (retry ${stage.attempt})` : stage.id) },
    { title: "Description", kind: "wide", show: (stage) => html`<${Name} of=${stage} href="#/stages/${stage.id}/${stage.attempt}" />` },
    statusColumn,
    byTime,
    { title: "Tasks", show: (stage) => html`<${Progress} of=${stage} />` },
    amount("Records read", "records", unlessZero(number)),
    amount("Input", "input", size),
    amount("Shuffle read", "shuffleRead", size),
    amount("Shuffle write", "shuffleWrite", size),
    amount("Spill", "spilled", size),
  ];
  return html`<${Table} id="stages" of=${stages} columns=${columns} empty="No stage has run, or none is still retained." />`;
}

export const JobsPage = ({ jobs, started, app, cancel }) => html`
  <h1>Jobs</h1>
  <${Facts} of=${{ User: app.user, Started: startedAt(app, { started: 0 }), Jobs: number(started), Retained: jobs.total < started && number(jobs.total) }} />
  <${JobTable} jobs=${jobs} app=${app} cancel=${cancel} />
`;

export const JobPage = ({ job, error, stages, dag, findings, app, cancel }) => html`
  <h1>Job ${job.id}: ${job.description ?? job.name}<${Status} of=${job.status} /><${Cancel} job=${job} cancel=${cancel} /></h1>
  <${Facts}
    of=${{
      Action: job.site.replaceAll("`", ""),
      Group: job.group,
      Query: job.query !== null && html`<a href="#/sql/${job.query}">${job.query}</a>`,
      Submitted: startedAt(app, job),
      Duration: time(job.time),
      Stages: stagesOf(job),
    }}
  />
  <${Failure} text=${error} />
  <${Findings} of=${findings} />
  <h2>DAG</h2>
  <${Dag} of=${dag} />
  <h2>Stages</h2>
  <${StageTable} stages=${stages} />
`;

export const StagesPage = ({ stages }) => html`<h1>Stages</h1><${Facts} of=${{ Retained: number(stages.total) }} /><${StageTable} stages=${stages} />`;

export const DatasetPage = ({ dag }) => html`<h1>Lineage</h1><${Dag} of=${dag} />`;

export const FindingsPage = ({ findings }) => html`
  <h1>Findings</h1>
  <${Facts} of=${{ "Looked for": "skew, spills, recomputation, full caches, idle slots, partition counts, slow writes, and work lost with executors" }} />
  ${findings.length ? html`<${Findings} of=${findings} />` : html`<div class="card empty">None of those is slowing this application.</div>`}
`;
