// Storage, executors and the environment.

import { bytes, number, time, unlessZero } from "../format.js";
import { Expandable, Facts, Meter, Table, amount, holder, html, statusColumn } from "../parts.js";

const size = unlessZero(bytes);
const trouble = unlessZero((count) => html`<span class="bad">${number(count)}</span>`);
const sizes = [amount("In memory", "memory", size), amount("On disk", "disk", size)];

export function StoragePage({ caches, budget, memory }) {
  const cached = (it) => html`<${Meter} parts=${[it.cached]} whole=${it.partitions}>${number(it.cached)}/${number(it.partitions)}<//>`;
  const columns = [
    amount("RDD", "id", String),
    { title: "Name", kind: "wide", show: (it) => html`<a href="#/storage/${it.id}">${it.name}</a>` },
    { title: "Storage level", show: (it) => (it.persisted ? it.level : "unpersisted") },
    { title: "Cached partitions", show: cached },
    ...sizes,
    amount("Evicted", "evicted", trouble),
    amount("Did not fit", "refused", trouble),
  ];
  return html`
    <h1>Storage</h1>
    <${Facts} of=${{ "In memory": `${bytes(memory)} of ${bytes(budget)}` }} />
    <${Table} id="caches" of=${caches} columns=${columns} empty="Nothing is cached." />
  `;
}

export function CachePage({ cache, holders, blocks }) {
  const executor = { title: "Executor", show: holder };
  const rest = { title: "", kind: "wide", show: () => "" };
  const facts = {
    "Storage level": cache.level,
    Cached: `${number(cache.cached)} of ${number(cache.partitions)} partitions`,
    "In memory": bytes(cache.memory),
    "On disk": size(cache.disk),
    Evicted: trouble(cache.evicted),
    "Did not fit": trouble(cache.refused),
    Lineage: html`<a href="#/rdd/${cache.id}">DAG</a>`,
  };
  return html`
    <h1>RDD ${cache.id}: ${cache.name}</h1>
    <${Facts} of=${facts} />
    <h2>By executor</h2>
    <${Table} id="holders" of=${holders} columns=${[executor, amount("Partitions", "blocks", number), ...sizes, rest]} empty="No executor holds any of it." />
    <h2>Partitions</h2>
    <${Table} of=${blocks} columns=${[amount("Partition", "partition", String), executor, ...sizes, rest]} empty="None is cached." />
  `;
}

export function ExecutorsPage({ executors, slots, busy, base }) {
  const ifActive = (show) => (it) => it.status === "active" && show(it);
  const columns = [
    amount("Executor", "id", String),
    { title: "Host", show: (it) => it.host },
    statusColumn,
    { title: "Slots busy", kind: "number", show: ifActive((it) => `${it.counts.running}/${it.slots}`) },
    { title: "Cache, of its budget", show: ifActive((it) => html`<${Meter} parts=${[it.memory]} whole=${it.budget}>${bytes(it.memory)} of ${bytes(it.budget)}<//>`) },
    amount("Done", "counts", (counts) => number(counts.succeeded)),
    amount("Failed", "counts", (counts) => trouble(counts.failed)),
    amount("Task time", "taskTime", unlessZero(time)),
    amount("Input", "input", size),
    amount("Shuffle read", "shuffleRead", size),
    amount("Shuffle write", "shuffleWrite", size),
    amount("Spill", "spilled", size),
    { title: "", show: ifActive((it) => html`<a href="data/${base}/executors/${it.id}/log">Log</a>`) },
  ];
  const why = (it) => it.loss && html`<${Expandable} key=${it.id} summary=${`It ${it.loss.split("\n")[0]}`} text=${it.loss} />`;
  return html`
    <h1>Executors</h1>
    <${Facts} of=${{ "Slots busy": `${number(busy)} of ${number(slots)}` }} />
    <${Table} id="executors" of=${executors} columns=${columns} detail=${why} empty="No executor has started." />
  `;
}

export function EnvironmentPage({ settings, runtime }) {
  const columns = [
    { title: "Name", show: ([name]) => name },
    { title: "Value", kind: "wide mono", show: ([, value]) => value },
  ];
  return html`
    <h1>Environment</h1>
    <h2>Runtime</h2>
    <${Table} of=${runtime} columns=${columns} />
    <h2>Settings</h2>
    <${Table} id="settings" of=${settings} columns=${columns} empty="Every setting has its default." />
  `;
}
