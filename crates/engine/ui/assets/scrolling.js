// Keeps each history entry's scroll position. The browser cannot, since a page is empty until its data has come.

history.scrollRestoration = "manual";

const pathOf = (hash) => hash.split("?")[0];
let entry = currentEntry();
let path = pathOf(location.hash);
// Where to scroll once the page has been drawn, or null if that has been done.
let wanted = savedPosition();

function currentEntry() {
  if (!history.state?.entry) history.replaceState({ entry: `scroll-${Date.now()}-${Math.random()}` }, "");
  return history.state.entry;
}

function savedPosition() {
  const saved = sessionStorage.getItem(entry);
  return saved === null ? null : Number(saved);
}

function save() {
  sessionStorage.setItem(entry, wanted ?? scrollY);
}

addEventListener("pagehide", save);
addEventListener("hashchange", () => {
  save();
  // Sorting or paging a table stays where it is, and another page starts at its top.
  const isSamePage = path === pathOf(location.hash);
  entry = currentEntry();
  path = pathOf(location.hash);
  wanted = savedPosition() ?? (isSamePage ? null : 0);
});

// To be called after each drawing.
export function restoreScroll() {
  if (wanted !== null) scrollTo(0, wanted);
  wanted = null;
}
