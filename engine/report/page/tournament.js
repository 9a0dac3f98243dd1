// The page of `shoal tournament`.

const { players, returns, errors, ratings } = pageData;
const ranked = players.map((_, index) => index).sort((a, b) => ratings[b] - ratings[a]);
const [lowest, highest] = extent(returns.flat());

/** From red at the lowest return, through no colour, to blue at the highest. */
function shade(value) {
  const share = highest > lowest ? (2 * (value - lowest)) / (highest - lowest) - 1 : 0;
  return `background: rgb(${share < 0 ? "251 99 110" : "56 189 248"} / ${(0.7 * Math.abs(share)).toFixed(2)})`;
}

function cell(row, column) {
  const [value, error] = [formatNumber(returns[row][column], 3), `± ${formatNumber(errors[row][column], 2)}`];
  const title = `${players[row]} against ${players[column]}: ${value} ${error}`;
  return html("div", { title, style: shade(returns[row][column]) }, value, div("small", error));
}

const nameAt = (player, rank) => `${rank + 1}. ${players[player]}`;
const heatMap = table(
  "figures heat",
  ["Player", ...ranked.map((_, rank) => String(rank + 1))],
  ranked.map((row, rank) => [nameAt(row, rank), ...ranked.map((column) => cell(row, column))]),
);
const standings = ranked.map((player, rank) => [
  nameAt(player, rank),
  String(Math.round(ratings[player])),
  formatNumber(mean(returns[player].filter((_, other) => other !== player))),
]);
const meaning = "Each cell is the return of the row's agents beside the column's, over all sides, with its standard error.";

showPage(
  "Tournament",
  [pageData.environment, plural(players.length, "player"), `${plural(pageData.episodes, "episode")} a side`].join(" · "),
  section("Returns", html("p", { class: "muted small" }, meaning), div("card", heatMap)),
  section("Ratings", div("card", table("figures", ["Player", "Elo rating", "Mean return with the others"], standings))),
);
