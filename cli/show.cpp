// `shoal replay`, `shoal export` and `shoal report`.
#include "commands.h"
#include "output.h"
#include "signals.h"

namespace shoal::cli {
namespace {

Json to_json(const std::string& name, const ScoreSummary& summary) {
  return {{"name", name},
          {"scores", summary.scores},
          {"mean", summary.mean},
          {"iqm", summary.iqm},
          {"interval", summary.interval}};
}

Json to_json(const Comparison& comparison) {
  Json json{{"metric", comparison.metric}, {"evaluated", comparison.evaluated},
            {"groups", Json::array()},     {"normalized", comparison.normalized},
            {"methods", Json::array()},    {"improvements", Json::array()}};
  for (const RunGroup& group : comparison.groups) {
    Json& entry = json["groups"].emplace_back(to_json(group.name, group.summary));
    entry.update({{"task", group.task}, {"method", group.method}, {"seeds", group.seeds}});
    for (const std::filesystem::path& folder : group.folders) entry["folders"].push_back(folder.string());
  }
  for (const MethodSummary& method : comparison.methods)
    json["methods"].push_back(to_json(method.name, method.summary));
  for (const Improvement& each : comparison.improvements) {
    json["improvements"].push_back(
        {{"method", each.method}, {"over", each.over}, {"probability", each.probability}, {"interval", each.interval}});
  }
  return json;
}

void print_summaries(const std::string& title, const auto& entries) {
  std::size_t width = title.size();
  for (const auto& entry : entries) width = std::max(width, entry.name.size());
  print("\n{:<{}}  runs {:>10} {:>10}  95% interval\n", title, width, "mean", "IQM");
  for (const auto& entry : entries) {
    const ScoreSummary& summary = entry.summary;
    print("{:<{}}  {:4}", printable(entry.name, false), width, summary.scores.size());
    if (!summary.scores.empty()) print(" {:>10} {:>10}", figure(summary.mean), figure(summary.iqm));
    if (summary.scores.size() > 1) print("  {} to {}", figure(summary.interval[0]), figure(summary.interval[1]));
    print("\n");
  }
}

void print_tables(const Comparison& comparison) {
  print("A score is {}, {}.\n", comparison.metric,
        comparison.evaluated ? "in a run's last evaluation" : "over the last tenth of a run's training");
  print_summaries("group", comparison.groups);
  if (!comparison.methods.empty())
    print_summaries(comparison.normalized ? "all tasks, scaled to [0, 1]" : "all tasks", comparison.methods);
  if (!comparison.improvements.empty()) print("\nThe probability that a run of one beats a run of the other:\n");
  for (const Improvement& each : comparison.improvements) {
    print("  {:.2f} ({:.2f} to {:.2f})  {} over {}\n", each.probability, each.interval[0], each.interval[1],
          printable(each.method, false), printable(each.over, false));
  }
}

}  // namespace

int run_replay(const Arguments& arguments) {
  const Config config = arguments.configure(Config::from_run(arguments.target));
  const std::filesystem::path file = arguments.out;
  if (file.extension() == ".npz" || file.extension() == ".mp4") catch_stop_signals();  // these have parts to remove
  ReplayOptions options = arguments.replay;
  options.stop = &stop_requested();
  const ReplaySummary replay = write_replay(config, file, options);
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
        replay.env_steps,
        printable_path(file.extension() == ".png" ? std::filesystem::path(file).replace_extension().concat("-*.png")
                                                  : file));
  return 0;
}

int run_export(const Arguments& arguments) {
  export_onnx(arguments.configure(Config::from_run(arguments.target)), arguments.out, arguments.policy);
  arguments.json ? print_json({{"file", arguments.out}}) : print("Wrote {}\n", printable_path(arguments.out));
  return 0;
}

int run_report(const Arguments& arguments) {
  const std::vector<std::filesystem::path> folders(arguments.folders.begin(), arguments.folders.end());
  if (!arguments.out.empty()) write_report(folders, arguments.out, {arguments.trust_plugin, arguments.metric});
  if (arguments.json) {
    Json json = to_json(compare(folders, arguments.metric));
    if (!arguments.out.empty()) json["file"] = arguments.out;
    print_json(json);
  } else if (arguments.out.empty()) {
    print_tables(compare(folders, arguments.metric));
  } else {
    print("Wrote {}\n", printable_path(arguments.out));
  }
  return 0;
}

}  // namespace shoal::cli
