// Draws a lineage. It needs only dagre, so a notebook can have it without the rest of the UI.
// Stages are laid out left to right, and the operators of each from top to bottom.

function drawDag({ groups, boxes, edges, cut }, stageLink) {
  const [LINE, PAD, HEAD, CHARACTER] = [15, 12, 26, 7];
  const element = (name, attributes, ...children) => {
    const made = document.createElementNS("http://www.w3.org/2000/svg", name);
    for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
    made.append(...children);
    return made;
  };
  const graph = (options) => new dagre.graphlib.Graph({ multigraph: true }).setGraph(options);
  const times = (count) => (count > 1 ? ` ×${count.toLocaleString("en")}` : "");
  const short = (text) => (text.length > 34 ? `${text.slice(0, 33)}…` : text);
  const size = (bytes) => {
    const power = Math.min(4, Math.floor(Math.log2(bytes) / 10));
    return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
  };
  const linesOf = (box) =>
    [
      ["title", short(box.operator) + times(box.count)],
      ["note", box.name && short(box.name)],
      ["note", box.place && short(box.place)],
      ["mark", box.cached && "cached"],
      ["note", box.checkpointed && "checkpointed"],
    ].filter(([, text]) => text);
  const titleOf = ({ stage, status, count }) => {
    const name = count > 1 ? `Stages${times(count)}` : stage ? `Stage ${stage[0]}` : "Stage";
    return status && status !== "succeeded" ? `${name} · ${status}` : name;
  };

  const insides = groups.map(() => graph({ ranksep: 20, nodesep: 14 }));
  boxes.forEach((box, at) => {
    const lines = linesOf(box);
    const width = Math.max(84, ...lines.map(([, text]) => text.length * CHARACTER + 22));
    insides[box.group].setNode(`${at}`, { width, height: lines.length * LINE + 12 });
  });
  const isInside = (edge) => edge.shuffle === null && boxes[edge.from].group === boxes[edge.to].group;
  for (const edge of edges.filter(isInside)) insides[boxes[edge.from].group].setEdge(`${edge.from}`, `${edge.to}`, {});
  const outside = graph({ rankdir: "LR", ranksep: 30, nodesep: 22, marginx: 14, marginy: 4 });
  insides.forEach((inside, at) => {
    dagre.layout(inside);
    const width = Math.max(inside.graph().width, titleOf(groups[at]).length * CHARACTER) + 2 * PAD;
    outside.setNode(`${at}`, { width, height: inside.graph().height + HEAD + PAD });
  });
  const crossing = edges.filter((edge) => !isInside(edge));
  const labelOf = ({ shuffle }) => (shuffle === null ? "" : shuffle > 0 ? size(shuffle) : "shuffle");
  const endsOf = (edge, at) => [`${boxes[edge.from].group}`, `${boxes[edge.to].group}`, `${at}`];
  crossing.forEach((edge, at) => {
    const [from, to, name] = endsOf(edge, at);
    outside.setEdge(from, to, { width: labelOf(edge).length * CHARACTER + 8, height: 34, labelpos: "c" }, name);
  });
  dagre.layout(outside);

  const offsetOf = (group) => {
    const { x, y, height } = outside.node(`${group}`);
    return { x: x - insides[group].graph().width / 2, y: y - height / 2 + HEAD };
  };
  const moved = (point, by) => ({ ...point, x: point.x + by.x, y: point.y + by.y });
  const placeOf = (at) => moved(insides[boxes[at].group].node(`${at}`), offsetOf(boxes[at].group));
  const frame = ({ x, y, width, height }, rx) => element("rect", { x: x - width / 2, y: y - height / 2, width, height, rx });
  const arrow = (d) => element("path", { d, "marker-end": "url(#arrow)" });

  const stages = groups.map((group, at) => {
    const place = outside.node(`${at}`);
    const corner = { x: place.x - place.width / 2 + PAD, y: place.y - place.height / 2 + 17 };
    const title = element("text", corner, titleOf(group));
    const link = stageLink && group.stage ? element("a", { href: stageLink(...group.stage) }, title) : title;
    return element("g", { class: `stage ${group.status}` }, frame(place, 8), link);
  });
  const narrow = edges.filter(isInside).map(({ from, to }) => {
    const group = boxes[from].group;
    const points = insides[group].edge(`${from}`, `${to}`).points.map((point) => moved(point, offsetOf(group)));
    return element("g", { class: "edge" }, arrow(`M${points.map(({ x, y }) => `${x},${y}`).join("L")}`));
  });
  const wide = crossing.map((edge, at) => {
    const [from, to, route] = [placeOf(edge.from), placeOf(edge.to), outside.edge(...endsOf(edge, at))];
    const isLoop = boxes[edge.from].group === boxes[edge.to].group;
    const stage = outside.node(`${boxes[edge.from].group}`);
    const between = isLoop ? [{ x: stage.x + stage.width / 2 + 14, y: (from.y + to.y) / 2 }] : route.points.slice(1, -1);
    const side = (box, toward) => ({ x: box.x + (Math.sign(toward.x - box.x) * box.width) / 2, y: box.y });
    const points = [side(from, between[0]), ...between, side(to, between.at(-1))];
    const curve = (end, at) => {
      const start = points[at];
      const middle = (start.x + end.x) / 2;
      return `C${middle},${start.y} ${middle},${end.y} ${end.x},${end.y}`;
    };
    const [first, last] = [points[0], points.at(-1)];
    const bend = between[0].x + 24;
    const rest = isLoop ? `C${bend},${first.y + 8} ${bend},${last.y - 8} ${last.x},${last.y}` : points.slice(1).map(curve).join("");
    const spot = isLoop ? { x: bend + 26, y: between[0].y + 4 } : { x: route.x, y: route.y - 7 };
    const label = element("text", spot, labelOf(edge));
    return element("g", { class: edge.shuffle === null ? "edge" : "edge shuffle" }, arrow(`M${first.x},${first.y}${rest}`), label);
  });
  const operators = boxes.map((box, at) => {
    const place = placeOf(at);
    const top = place.y - place.height / 2 + 18;
    const lines = linesOf(box).map(([kind, text], row) => element("text", { class: kind, x: place.x, y: top + row * LINE }, text));
    const tip = element("title", {}, `${box.name ?? box.operator}: ${box.partitions} partitions`);
    return element("g", { class: box.cached ? "operator cached" : "operator" }, tip, frame(place, 5), ...lines);
  });

  const hasLoop = crossing.some((edge) => boxes[edge.from].group === boxes[edge.to].group);
  const [width, height] = [outside.graph().width + (hasLoop ? 100 : 0), outside.graph().height + (cut ? 22 : 0)];
  const note = cut ? [element("text", { class: "note", x: width / 2, y: height - 5 }, "Earlier operators are left out.")] : [];
  const shape = { id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 7, markerHeight: 7, markerUnits: "userSpaceOnUse", orient: "auto" };
  const head = element("marker", shape, element("path", { d: "M0,0L8,4L0,8z" }));
  const drawing = { class: "dag", width, height, viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Lineage" };
  const svg = element("svg", drawing, head, ...stages, ...narrow, ...wide, ...operators, ...note);
  // It shrinks a little to fit, and past that it scrolls.
  Object.assign(svg.style, { maxWidth: "100%", minWidth: `${width * 0.75}px`, height: "auto" });
  return svg;
}
