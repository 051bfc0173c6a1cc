// What several pages are made of. Every value goes in as text: nothing here writes markup.

import { date, number, time } from "./format.js";
import htm from "./vendor/htm.js";
import { h } from "./vendor/preact.js";

export const html = htm.bind(h);

export function route() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
  return { path: (path || "jobs").split("/"), given: new URLSearchParams(query) };
}

function linkWith(changes) {
  const { path, given } = route();
  for (const [name, value] of Object.entries(changes)) given.set(name, value);
  return `#/${path.join("/")}?${given}`;
}

export const Status = ({ of }) => html`<span class="status ${of}">${of}</span>`;

export const Facts = ({ of }) => html`
  <dl class="facts">
    ${Object.entries(of)
      .filter(([, value]) => value || value === 0)
      .map(([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}
  </dl>
`;

export const Meter = ({ parts, whole, children }) => html`
  <div class="meter">
    ${parts.map((part) => html`<i style=${{ width: `${whole ? Math.min(100, (100 * part) / whole) : 0}%` }} />`)}
    <span>${children}</span>
  </div>
`;

export function Progress({ of: { counts, tasks } }) {
  const notes = ["running", "failed", "killed"].filter((kind) => counts[kind]).map((kind) => `${number(counts[kind])} ${kind}`);
  const done = Math.min(counts.succeeded, tasks);
  return html`
    <${Meter} parts=${[done, counts.running]} whole=${tasks}>
      ${number(done)}/${number(tasks)}${notes.length ? ` (${notes.slice(0, 2).join(", ")})` : ""}
    <//>
  `;
}

// A job, stage or query: the user's words if there are any, and the line that it came from.
export const Name = ({ of, href }) => html`
  <a class="clamped" href=${href} title=${of.site}>${of.description ?? of.name}</a>
  ${of.description && html`<div class="faint">${of.name}</div>`}
`;

export const Failure = ({ text }) => text && html`<pre class="card error">${text}</pre>`;

export const Findings = ({ of }) =>
  of.map(
    (finding) => html`
      <section class="card finding" data-kind=${finding.kind}>
        <h3><a href="#/${finding.link}">${finding.title}</a></h3>
        <p>${finding.evidence}</p>
        <p><b>Next:</b> ${finding.advice}</p>
      </section>
    `,
  );

// For what a library draws by itself. It is drawn again only when its data has changed.
export function Drawing({ of, draw, ...rest }) {
  const mount = (holder) => {
    const version = holder && JSON.stringify([of, holder.clientWidth]);
    if (holder && holder.version !== version) {
      holder.version = version;
      holder.replaceChildren(draw(of, holder));
    }
  };
  return html`<div ...${rest} ref=${mount} />`;
}

export const Dag = ({ of }) =>
  of
    ? html`<${Drawing} class="card" of=${of} draw=${(dag) => drawDag(dag, (id, attempt) => `#/stages/${id}/${attempt}`)} />`
    : html`<div class="card empty">Its lineage is no longer retained.</div>`;

// A column has a title and a way to show a row, and may have a class and a key to sort by.
export function Table({ of, columns, detail, empty, rowAttributes, ...rest }) {
  const rows = of.rows ?? of;
  if (!rows.length) return html`<div class="card empty">${empty}</div>`;
  const cell = (row) => (column) => html`<td class=${column.kind}>${column.show(row)}</td>`;
  const extra = (row) => detail?.(row) && html`<tr class="detail"><td colspan=${columns.length}>${detail(row)}</td></tr>`;
  return html`
    <div class="card">
      <table ...${rest}>
        <thead><tr>${columns.map(heading)}</tr></thead>
        <tbody>${rows.map((row) => html`<tr ...${rowAttributes?.(row)}>${columns.map(cell(row))}</tr>${extra(row)}`)}</tbody>
      </table>
      ${of.total > of.size && html`<${Pager} ...${of} />`}
    </div>
  `;
}

function heading({ title, kind, sort, reversible }) {
  const { given } = route();
  const isUp = given.get("order") === "up";
  const arrow = sort && given.get("sort") === sort ? (isUp ? " ▲" : " ▼") : "";
  const href = sort && linkWith({ sort, order: reversible && arrow && !isUp ? "up" : "down", page: 1 });
  return html`<th class=${kind}>${sort ? html`<a href=${href}>${title}${arrow}</a>` : title}</th>`;
}

function Pager({ page, size, total }) {
  const last = Math.ceil(total / size);
  const to = (target, words) => (target >= 1 && target <= last && target !== page ? html`<a href=${linkWith({ page: target })}>${words}</a>` : html`<span>${words}</span>`);
  return html`
    <div class="pager">
      <span>${number((page - 1) * size + 1)} to ${number(Math.min(page * size, total))} of ${number(total)}</span>
      ${to(1, "First")} ${to(page - 1, "Previous")} ${to(page + 1, "Next")} ${to(last, "Last")}
    </div>
  `;
}

export const amount = (title, field, show, more) => ({ title, kind: "number", show: (row) => show(row[field]), ...more });
export const statusColumn = { title: "Status", show: (row) => html`<${Status} of=${row.status} />` };
export const durationColumn = amount("Duration", "time", time);
export const startedAt = (app, row) => date(app.started + row.started / 1000);
export const startedColumn = (app) => ({ title: "Submitted", show: (row) => startedAt(app, row) });
export const holder = (row) => (row.host && row.host !== "localhost" ? `${row.executor} on ${row.host}` : `${row.executor}`);

// Its first line, which opens to the rest.
export const Expandable = ({ text, summary }) => html`<details><summary>${summary}</summary><pre>${text}</pre></details>`;
