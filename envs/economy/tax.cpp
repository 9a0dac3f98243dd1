// Workers and a tax planner, after the one-step economy of Zheng et al.'s AI Economist (arXiv 2108.02755).
#include <shoal/environment.h>

#include <cmath>

namespace shoal::economy {
namespace {

class TaxEconomy {
 public:
  static constexpr const char* summary = "Workers choose their labour, and a planner sets the rates of an income tax.";

  explicit TaxEconomy(Setup& setup)
      : workers_(setup.integer("num_workers", 50, {2, 1'000'000}, "Agents that work.")),
        brackets_(
            setup.integer("num_brackets", 5, {1, 16}, "Each bracket after the second starts at twice the one before.")),
        period_(setup.integer("period", 1, {1, 1000}, "The steps of work after each of the planner's decisions.")),
        periods_(setup.integer("num_periods", 1, {1, 1000}, "The planner's decisions in an episode.")),
        first_threshold_(
            setup.real("first_threshold", 1, {1e-3f, 1e6f}, "The income at which the second bracket starts.")),
        top_skill_(
            setup.real("top_skill", 20, {1, 1e4f}, "Skills are spread from 1 to this, evenly in their logarithm.")),
        risk_aversion_(setup.real("risk_aversion", 0.23f, {0, 0.95f}, "How quickly the utility of income flattens.")),
        labour_cost_(setup.real("labour_cost", 4, {0, 1e4f}, "The utility that a whole unit of labour costs.")),
        labour_exponent_(setup.real("labour_exponent", 3.5f, {1, 10}, "The cost grows with this power of labour.")),
        flat_rate_(setup.real("flat_rate", 0.3f, {0, 1}, "The rate of the script `flat`.")),
        top_rate_(setup.real("top_rate", 0.5f, {0, 1}, "The highest rate of the script `progressive`.")) {
    setup.group("worker", kOwnValues + brackets_, ActionSpace::continuous(1, 0, 1));
    setup.group("planner", kDeciles + 1 + brackets_, ActionSpace::continuous(brackets_, 0, 1));
    setup.add_agents(kWorker, workers_);
    setup.add_agents(kPlanner, 1);
    setup.turns(kWorker, workers_);
    setup.turns(kPlanner, 1);
    setup.time_limit(steps());

    skill_ = setup.per_agent<float>("skill");
    labour_ = setup.per_agent<float>("labour");
    tax_ = setup.per_agent<float>("tax");
    consumption_ = setup.per_agent<float>("consumption");
    rates_ = setup.per_entity<float>("rates", brackets_);
    deciles_ = setup.per_entity<float>("deciles", kDeciles);
    totals_ = setup.sums("totals", kTotals, kScratch);
    transfer_ = setup.per_env<float>("transfer", kScratch);
    poorest_first_ = setup.ranking("ranking", workers_);

    welfare_ = setup.metric("welfare", "Equality times productivity. Each metric is a mean over the steps of work.");
    equality_ = setup.metric("equality", "1 if all consume alike, and 0 if one worker consumes everything.");
    productivity_ = setup.metric("productivity", "A worker's mean income.");
    tax_rate_ = setup.metric_vector("tax_rate", brackets_, "Each bracket's marginal rate.");
    by_decile_ =
        setup.metric_vector("consumption", kDeciles, "That of the middle worker of each tenth, from the poorest.");

    free_market_ = setup.script("free_market", {kPlanner}, "No tax.");
    flat_ = setup.script("flat", {kPlanner}, "The same rate, `flat_rate`, for every bracket.");
    setup.script("progressive", {kPlanner}, "Rates that rise evenly from 0 to `top_rate`.");
  }

  /// Each worker draws from its own slice of the distribution, so that every episode has the whole range of skills.
  SHOAL_FN void reset(auto& world) const {
    world.each_agent([&](auto& agent) {
      const float quantile = (to_float(agent.id()) + agent.uniform(0, 1)) / to_float(workers_);
      agent.set(skill_, is_worker(agent) ? shoal::pow(top_skill_, quantile) : 0.f);
      agent.set(labour_, 0.f);
      agent.set(tax_, 0.f);
      agent.set(consumption_, 0.f);
    });
    world.each(brackets_, [&](auto& bracket) { bracket.set(rates_, 0.f); });
    world.each(kDeciles, [&](auto& decile) { decile.set(deciles_, 0.f); });
  }

  SHOAL_FN void step(auto& world) const {
    world.each(kTotals, [&](auto& total) { total.clear(totals_, total.id()); });
    world.each_agent([&](auto& agent) {
      if (is_worker(agent)) return work(agent);
      for (int bracket = 0; bracket < brackets_ && !is_work(agent.time()); ++bracket)
        agent.set(rates_, bracket, agent.continuous_action(bracket));
    });
    world.once([&](auto& env) { env.set(transfer_, env.get(totals_, kRevenue) / to_float(workers_)); });
    world.rank(poorest_first_);
    world.each_agent([&](auto& agent) {
      if (is_worker(agent) && is_work(agent.time())) consume(agent);
    });
    world.each_agent([&](auto& agent) {
      if (is_worker(agent)) return;
      if (is_work(agent.time())) judge(agent);
      agent.terminate(agent.time() == steps());
    });
  }

  SHOAL_FN void observe(auto& agent) const {
    agent.wait(is_work(agent.time() + 1) != is_worker(agent));
    agent.observe(to_float(agent.time()) / to_float(steps()));
    if (is_worker(agent)) {
      agent.observe(shoal::log(agent.get(skill_)));
    } else {
      for (int decile = 0; decile < kDeciles; ++decile) agent.observe(agent.get(deciles_, decile));
    }
    for (int bracket = 0; bracket < brackets_; ++bracket) agent.observe(agent.get(rates_, bracket));
  }

  SHOAL_FN void act(auto& world, Script script) const {
    world.each_agent([&](auto& agent) {
      for (int bracket = 0; bracket < brackets_ && agent.is_scripted(); ++bracket) {
        const float rising = top_rate_ * to_float(bracket) / to_float(shoal::max(brackets_ - 1, 1));
        agent.set_continuous_action(bracket, script == free_market_ ? 0 : script == flat_ ? flat_rate_ : rising);
      }
    });
  }

  /// On the left, the schedule. On the right, the workers by skill: their incomes as bars, and consumption as dots.
  void draw(Canvas& canvas) const {
    constexpr int kMostDrawn = 100;
    constexpr float kRight = 1.15f;
    canvas.view({-0.08f, -0.16f}, {kRight + 1.08f, 1.2f});
    for (const float left : {0.f, kRight}) canvas.rectangle({left, 0}, {left + 1, 1}, colours::kWhite.faded(0.05f));
    canvas.text({0.5f, 1.09f}, 0.06f, "marginal rate τ", colours::kYellow);
    canvas.text({kRight + 0.22f, 1.09f}, 0.06f, "■ income", colours::kBlue);
    canvas.text({kRight + 0.7f, 1.09f}, 0.06f, "● consumption", colours::kGreen);
    canvas.text({0.5f, -0.08f}, 0.06f, "bracket →", colours::kGrey);
    canvas.text({kRight + 0.5f, -0.08f}, 0.06f, "skill →", colours::kGrey);
    const float width = 1 / to_float(brackets_);
    for (int bracket = 0; bracket < brackets_; ++bracket) {
      const float left = width * to_float(bracket), rate = canvas.get(rates_, bracket);
      canvas.rectangle({left + 0.06f * width, 0}, {left + 0.94f * width, rate}, colours::kYellow);
      canvas.text({left + width / 2, shoal::min(rate + 0.04f, 0.96f)}, shoal::min(0.05f, width / 3),
                  std::to_string(std::lround(100 * rate)) + '%', colours::kWhite);
    }
    const int drawn = shoal::min(workers_, kMostDrawn);
    for (int place = 0; place < drawn; ++place) {
      const int worker = place * (workers_ - 1) / (drawn - 1);
      const float x = kRight + (to_float(place) + 0.5f) / to_float(drawn), half = 0.4f / to_float(drawn);
      canvas.rectangle({x - half, 0}, {x + half, income(canvas, worker) / top_skill_}, colours::kBlue);
      canvas.circle({x, canvas.get(consumption_, worker) / top_skill_}, 0.008f, colours::kGreen);
    }
  }

 private:
  static constexpr int kWorker = 0, kPlanner = 1;  // the groups
  static constexpr int kOwnValues = 2, kDeciles = 10;
  enum Total { kRevenue, kIncome, kGaps, kTotals };

  SHOAL_FN int steps() const { return periods_ * (period_ + 1); }
  SHOAL_FN bool is_worker(const auto& agent) const { return agent.id() < workers_; }
  /// Steps count from 1, and the first of each period is the planner's.
  SHOAL_FN bool is_work(int step) const { return (step - 1) % (period_ + 1) != 0; }
  SHOAL_FN float income(const auto& state, int worker) const {
    return state.get(skill_, worker) * state.get(labour_, worker);
  }

  SHOAL_FN float tax_on(const auto& worker, float earned) const {
    float tax = 0, start = 0, end = first_threshold_;
    for (int bracket = 0; bracket < brackets_ && earned > start; ++bracket) {
      tax += worker.get(rates_, bracket) * ((bracket + 1 < brackets_ ? shoal::min(earned, end) : earned) - start);
      start = end;
      end *= 2;
    }
    return tax;
  }

  SHOAL_FN void work(auto& worker) const {
    if (!is_work(worker.time())) return worker.set(poorest_first_.values, 0.f);
    worker.set(labour_, worker.continuous_action(0));
    const float earned = income(worker, worker.id()), tax = tax_on(worker, earned);
    worker.set(tax_, tax);
    worker.set(poorest_first_.values, shoal::max(earned - tax, 0.f));
    worker.add(totals_, kRevenue, tax);
    worker.add(totals_, kIncome, earned);
  }

  SHOAL_FN void consume(auto& worker) const {
    const float kept = worker.get(poorest_first_.values), consumed = kept + worker.get(transfer_);
    const float curvature = 1 - risk_aversion_;
    worker.set(consumption_, consumed);
    worker.reward((shoal::pow(consumed, curvature) - 1) / curvature -
                  labour_cost_ * shoal::pow(worker.get(labour_), labour_exponent_));
    // Summed over the workers, this is the gap between every two of them. The equal transfer changes no gap.
    worker.add(totals_, kGaps, to_float(2 * worker.get(poorest_first_.ranks) - (workers_ - 1)) * kept);
  }

  SHOAL_FN void judge(auto& planner) const {
    const float total = planner.get(totals_, kIncome), productivity = total / to_float(workers_);
    const float equality = total > 0 ? 1 - planner.get(totals_, kGaps) / (to_float(workers_ - 1) * total) : 1;
    const float share = 1 / to_float(periods_ * period_);
    planner.reward(equality * productivity);
    planner.add(welfare_, share * equality * productivity);
    planner.add(equality_, share * equality);
    planner.add(productivity_, share * productivity);
    for (int bracket = 0; bracket < brackets_; ++bracket)
      planner.add(tax_rate_, bracket, share * planner.get(rates_, bracket));
    for (int decile = 0; decile < kDeciles; ++decile) {
      const int middle = planner.get(poorest_first_.order, (2 * decile + 1) * workers_ / (2 * kDeciles));
      planner.set(deciles_, decile, planner.get(consumption_, middle));
      planner.add(by_decile_, decile, share * planner.get(consumption_, middle));
    }
  }

  int workers_, brackets_, period_, periods_;
  float first_threshold_, top_skill_, risk_aversion_, labour_cost_, labour_exponent_, flat_rate_, top_rate_;
  Field<float> skill_, labour_, tax_, consumption_;  // by agent; the planner's are 0
  Field<float> rates_;                               // by bracket
  Field<float> deciles_;                             // of the latest consumption
  Sum totals_;
  Variable<float> transfer_;
  Ranking poorest_first_;  // by what a worker keeps after tax
  Metric welfare_, equality_, productivity_;
  MetricVector tax_rate_, by_decile_;
  Script free_market_, flat_;
};

}  // namespace

SHOAL_ENVIRONMENT(TaxEconomy)

}  // namespace shoal::economy
