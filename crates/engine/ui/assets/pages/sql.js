// SQL and DataFrame queries.

import { number, time } from "../format.js";
import { Facts, Failure, Meter, Name, Status, Table, amount, durationColumn, html, startedAt, startedColumn, statusColumn } from "../parts.js";
import { JobTable } from "./work.js";

const ifKnown = (show) => (value) => (value === null ? "" : show(value));

export function QueriesPage({ queries, app }) {
  const name = (query) => html`<${Name} of=${{ ...query, description: query.description ?? query.text }} href="#/sql/${query.id}" />`;
  const columns = [
    amount("Query", "id", String),
    { title: "Description", kind: "wide", show: name },
    statusColumn,
    startedColumn(app),
    durationColumn,
    amount("Jobs", "jobs", number),
    amount("Rows", "rows", ifKnown(number)),
  ];
  return html`
    <h1>SQL and DataFrames</h1>
    <${Facts} of=${{ Retained: number(queries.total) }} />
    <${Table} id="queries" of=${queries} columns=${columns} empty="No query has run." />
  `;
}

function Plan({ of, isRunning }) {
  const longest = Math.max(1, ...of.map((operator) => operator.nanos ?? 0));
  const operator = ({ label, notes = [] }) => {
    const [, name, rest] = label.match(/^(\S*)\s*([^]*)$/);
    return html`<b>${name}</b> <span class="mono faint">${rest}</span><div>${notes.map((words) => html`<span class="chip">${words}</span>`)}</div>`;
  };
  const columns = [
    { title: "Operator, with its inputs below it", kind: "wide", show: operator },
    amount("Rows", "rows", ifKnown(number)),
    { title: "Its own time, over all tasks", show: ({ nanos }) => nanos !== null && html`<${Meter} parts=${[nanos]} whole=${longest}>${time(nanos / 1000)}<//>` },
  ];
  const empty = isRunning ? "The plan is settled as the query runs, and shows when it ends." : "It ended before it had a whole plan.";
  return html`<${Table} class="plan" of=${of} columns=${columns} rowStyle=${({ depth }) => ({ "--depth": Math.min(depth, 24) })} empty=${empty} />`;
}

export const QueryPage = ({ query, plan, adaptations, error, jobs, app, cancel }) => html`
  <h1>Query ${query.id}: ${query.description ?? query.name}<${Status} of=${query.status} /></h1>
  <${Facts} of=${{ Action: query.site.replaceAll("`", ""), Submitted: startedAt(app, query), Duration: time(query.time) }} />
  <${Failure} text=${error} />
  ${query.text && html`<pre class="card padded">${query.text}</pre>`}
  <h2>Plan</h2>
  <${Plan} of=${plan} isRunning=${query.status === "running"} />
  ${adaptations.length > 0 &&
  html`
    <h2>Decided while it ran</h2>
    <div class="card padded"><ul id="adaptations">${adaptations.map((words) => html`<li>${words}</li>`)}</ul></div>
  `}
  <h2>Jobs</h2>
  <${JobTable} jobs=${jobs} app=${app} cancel=${cancel} />
`;
