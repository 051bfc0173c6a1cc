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

const nameOf = (operator) => operator.label.match(/^\S*/)[0];
const placeOf = ({ site }) => site?.line > 0 && `${site.file.split("/").at(-1)}:${site.line}`;

function OperatorCell({ of: { label, notes = [], counts = [], reuses } }) {
  const name = nameOf({ label });
  const chips = [...notes, ...counts.filter(([, amount]) => amount > 0).map(([what, amount]) => `${what}: ${number(amount)}`)];
  if (reuses !== undefined) chips.unshift(`reuses line ${reuses + 1}`);
  return html`
    <b>${name}</b> <span class="mono faint">${label.slice(name.length)}</span>
    <div>${chips.map((words) => html`<span class="chip">${words}</span>`)}</div>
  `;
}

function Bottleneck({ of, plan }) {
  const total = plan.reduce((sum, operator) => sum + (operator.nanos ?? 0), 0);
  const place = placeOf(of);
  return html`
    <div id="bottleneck" class="card notice">
      Most of the time is in <b>${nameOf(of)}</b>${place && ` at ${place}`}: ${time(of.nanos / 1000)} of ${time(total / 1000)}.
    </div>
  `;
}

function Plan({ of, bottleneck, isRunning }) {
  const rows = of.map((operator, index) => ({ ...operator, index }));
  const longest = Math.max(1, ...of.map((operator) => operator.nanos ?? 0));
  const columns = [
    { title: "", kind: "number faint", show: ({ index }) => index + 1 },
    { title: "Operator, with its inputs below it", kind: "wide", show: (operator) => html`<${OperatorCell} of=${operator} />` },
    { title: "Called at", kind: "site", show: (operator) => placeOf(operator) && html`<span title=${operator.site.file}>${placeOf(operator)}</span>` },
    { ...amount("Rows", "rows", ifKnown(number)), kind: "number rows" },
    { title: "Its own time, over all tasks", show: ({ nanos }) => nanos !== null && html`<${Meter} parts=${[nanos]} whole=${longest}>${time(nanos / 1000)}<//>` },
  ];
  const rowAttributes = ({ depth, index }) => ({ class: index === bottleneck ? "bottleneck" : "", style: { "--depth": Math.min(depth, 24) } });
  const empty = isRunning ? "It is being planned." : "It ended before it had a plan.";
  return html`
    ${bottleneck !== null && html`<${Bottleneck} of=${of[bottleneck]} plan=${of} />`}
    <${Table} class="plan" of=${rows} columns=${columns} rowAttributes=${rowAttributes} empty=${empty} />
  `;
}

export const QueryPage = ({ query, plan, bottleneck, adaptations, error, jobs, app, cancel }) => html`
  <h1>Query ${query.id}: ${query.description ?? query.name}<${Status} of=${query.status} /></h1>
  <${Facts} of=${{ Action: query.site.replaceAll("`", ""), Submitted: startedAt(app, query), Duration: time(query.time) }} />
  <${Failure} text=${error} />
  ${query.text && html`<pre class="card padded">${query.text}</pre>`}
  <h2>Plan</h2>
  <${Plan} of=${plan} bottleneck=${bottleneck} isRunning=${query.status === "running"} />
  ${adaptations.length > 0 &&
  html`
    <h2>Decided while it ran</h2>
    <div class="card padded"><ul id="adaptations">${adaptations.map((words) => html`<li>${words}</li>`)}</ul></div>
  `}
  <h2>Jobs</h2>
  <${JobTable} jobs=${jobs} app=${app} cancel=${cancel} />
`;
