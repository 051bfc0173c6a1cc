// The frame around every page, and the loop that keeps it up to date.

import { date, number, time } from "./format.js";
import { CachePage, EnvironmentPage, ExecutorsPage, StoragePage } from "./pages/resources.js";
import { QueriesPage, QueryPage } from "./pages/sql.js";
import { StagePage } from "./pages/stage.js";
import { DatasetPage, FindingsPage, JobPage, JobsPage, StagesPage } from "./pages/work.js";
import { Status, Table, html, route } from "./parts.js";
import { restoreScroll } from "./scrolling.js";
import { render } from "./vendor/preact.js";

const TABS = { jobs: "Jobs", stages: "Stages", storage: "Storage", executors: "Executors", sql: "SQL", environment: "Environment", findings: "Findings" };
// For each first word of a path, its list and its page for one.
const PAGES = {
  jobs: [JobsPage, JobPage],
  stages: [StagesPage, StagePage],
  storage: [StoragePage, CachePage],
  executors: [ExecutorsPage],
  sql: [QueriesPage, QueryPage],
  environment: [EnvironmentPage],
  findings: [FindingsPage],
  rdd: [null, DatasetPage],
};

const chosen = new URLSearchParams(location.search).get("app");
let [listing, shown, timer, latest] = [null, null, null, 0];

async function load(path) {
  const response = await fetch(`data/${path}`);
  if (!response.ok) throw Object.assign(new Error(await response.text()), { isAnswer: true });
  return response.json();
}

async function refresh() {
  const [turn, { path, given }] = [++latest, route()];
  clearTimeout(timer);
  let [page, notice] = [null, null];
  try {
    if (!listing?.live) listing = chosen ? { live: false } : await load("applications");
    const base = listing.live ? "live" : chosen && encodeURIComponent(chosen);
    const data = base && (await load(`${base}/${path.map(encodeURIComponent).join("/")}?${given}`));
    const Page = data ? PAGES[path[0]][Math.min(path.length - 1, 1)] : HistoryPage;
    const cancel = (job) => fetch(`data/live/jobs/${job}/cancel`, { method: "POST", headers: { "X-Firesteel": "1" } }).then(refresh);
    page = html`<${Page} key=${path.join("/")} ...${data?.page} app=${data?.application} base=${base} cancel=${listing.live && cancel} />`;
    if (turn === latest) shown = { data, page };
  } catch (error) {
    notice = error.isAnswer ? error.message : "The server does not answer; the application may have ended. This is how it last stood.";
    page = error.isAnswer ? null : shown?.page;
  }
  if (turn !== latest) return;
  draw(path[0], page, notice);
  restoreScroll();
  const isOver = shown?.data?.application.ended;
  if (!isOver) timer = setTimeout(() => document.hidden || refresh(), listing?.live ? 1000 : 5000);
}

function draw(current, page, notice) {
  const { application: app, findings } = shown?.data ?? {};
  document.title = app ? `${app.name} · Firesteel` : "Firesteel";
  const tab = ([name, title]) => html`
    <a href="#/${name}" aria-current=${name === current ? "page" : "false"}>
      ${title}${name === "findings" && findings > 0 && html`<span class="count">${findings}</span>`}
    </a>
  `;
  const isCut = app && !listing.live && !app.ended && !app.running;
  const frame = html`
    <header>
      <a class="brand" href="./"><img src="icon.svg" alt="" />Firesteel</a>
      <nav>${app && Object.entries(TABS).map(tab)}</nav>
      <div class="who">${app ? html`<b>${app.name}</b> · ${app.master} · ${time(app.time)}` : "History"}</div>
    </header>
    <main>
      ${notice && html`<div class="card notice">${notice}</div>`}
      ${isCut && html`<div class="card notice">This log has no end: its driver was killed, or is still running.</div>`}
      ${app?.damagedLines > 0 && html`<div class="card notice">Damaged lines of this log were skipped: ${number(app.damagedLines)}. Some figures may be incomplete.</div>`}
      ${page}
    </main>
  `;
  render(frame, document.getElementById("root"));
}

function HistoryPage() {
  const name = (app) => (app.error ? html`<span class="bad">${app.error}</span>` : html`<a href="?app=${encodeURIComponent(app.id)}">${app.name || app.id}</a>`);
  const columns = [
    { title: "Application", kind: "wide", show: name },
    { title: "Id", kind: "mono", show: (app) => app.id },
    { title: "Status", show: (app) => html`<${Status} of=${app.error ? "unreadable" : app.ended ? "ended" : app.running ? "running" : "incomplete"} />` },
    { title: "Master", show: (app) => app.master },
    { title: "User", show: (app) => app.user },
    { title: "Started", show: (app) => app.started && date(app.started) },
    { title: "Duration", kind: "number", show: (app) => app.started && time(app.time) },
  ];
  return html`
    <h1>Applications</h1>
    <${Table} of=${listing.applications} columns=${columns} empty="There is no event log here. Run a program with spark.eventLog.enabled=true." />
  `;
}

addEventListener("hashchange", refresh);
addEventListener("resize", refresh);
document.addEventListener("visibilitychange", refresh);
refresh();
