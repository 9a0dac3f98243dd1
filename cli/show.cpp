// `shoal replay` and `shoal report`.
#include "commands.h"
#include "output.h"

namespace shoal::cli {

int run_replay(const Arguments& arguments) {
  const Config config = arguments.configure(Config::from_run(arguments.target));
  const ReplaySummary replay = write_replay(config, arguments.out, arguments.replay);
  tell("Ran on {}\n", replay.device);
  for (const std::string& note : replay.notes) tell("note: {}\n", note);
  if (arguments.json) {
    print_json({{"file", arguments.out},
                {"episodes", replay.episodes},
                {"env_steps", replay.env_steps},
                {"notes", replay.notes}});
    return 0;
  }
  print("Wrote {} episode{}, {} env steps in all, to {}\n", replay.episodes, replay.episodes > 1 ? "s" : "",
        replay.env_steps, printable_path(arguments.out));
  return 0;
}

int run_report(const Arguments& arguments) {
  write_report({arguments.folders.begin(), arguments.folders.end()}, arguments.out, {arguments.trust_plugin});
  arguments.json ? print_json({{"file", arguments.out}}) : print("Wrote {}\n", printable_path(arguments.out));
  return 0;
}

}  // namespace shoal::cli
