// `shoal tournament` and `shoal play`.
#include <iostream>
#include <random>

#include "commands.h"
#include "output.h"

namespace shoal::cli {
namespace {

void print_table(const Tournament& result) {
  std::size_t width = 0;
  for (const std::string& player : result.players) width = std::max(width, printable(player, false).size());
  print("The return of each row against each column, with its standard error\n\n{:{}}  rating", "", width + 4);
  for (std::size_t column = 0; column < result.players.size(); ++column) print(" {:>18}", column + 1);
  for (std::size_t row = 0; row < result.players.size(); ++row) {
    print("\n{:3} {:<{}}  {:6}", row + 1, printable(result.players[row], false), width,
          std::lround(result.ratings[row]));
    for (std::size_t column = 0; column < result.players.size(); ++column)
      print(" {:>18}", fmt::format("{:.3f} +/- {:.3f}", result.returns[row][column], result.errors[row][column]));
  }
  print("\n");
}

}  // namespace

int run_tournament(const Arguments& arguments) {
  Arguments game = arguments;
  std::vector<std::string> players;
  for (const std::string& word : arguments.folders)
    (Arguments::is_override(word) ? game.overrides : players).push_back(word);
  const Tournament result = tournament(
      players, {arguments.eval, [&](const Config& config) { return game.configure(config); }, arguments.out});
  tell("Ran on {}\n", result.device);
  if (arguments.json) {
    print_json({{"players", result.players},
                {"returns", result.returns},
                {"errors", result.errors},
                {"ratings", result.ratings},
                {"episodes", arguments.eval.episodes}});
    return 0;
  }
  print_table(result);
  if (!arguments.out.empty()) print("Wrote {}\n", printable_path(arguments.out));
  return 0;
}

int run_play(const Arguments& arguments) {
  Config config = Config::from_run(arguments.target);
  config.set("seed", std::random_device()()).set("device", "cpu");
  play(arguments.configure(config), std::cin, std::cout, arguments.play);
  return 0;
}

}  // namespace shoal::cli
