// The search of evidence.html. Each example's card lies in a <template>, which costs nothing until it is shown.
const AT_A_TIME = 48;
const [name, label, outcome, found, count, more, overview] =
  ["name", "label", "outcome", "found", "count", "more", "overview"].map(id => document.getElementById(id));
const plain = text => text.normalize("NFC").toLowerCase().trim();
const examples = [...document.querySelectorAll("template")].map(card => ({card, ...card.dataset, key: plain(card.dataset.name)}));
const shown = found.querySelector(".cards");
let matches = [];

function showMore() {
  const next = matches.slice(shown.children.length, shown.children.length + AT_A_TIME);
  shown.append(...next.map(example => example.card.content.cloneNode(true)));
  count.textContent = `${shown.children.length} of ${matches.length}`;
  more.hidden = shown.children.length === matches.length;
}

function search() {
  const wanted = plain(name.value);
  matches = examples.filter(example => example.key.includes(wanted)
    && (!label?.value || example.label === label.value)
    && (["", "all"].includes(outcome.value) || example.outcome === outcome.value));
  matches.sort((a, b) => (b.key === wanted) - (a.key === wanted));
  found.hidden = !wanted && !label?.value && !outcome.value;
  overview.hidden = !found.hidden;
  shown.replaceChildren();
  if (!found.hidden) showMore();
}

document.getElementById("search").addEventListener("input", search);
more.addEventListener("click", showMore);
search();
