// The multi-robot warehouse (Christianos et al., 2020), by the rules of rware 2.0.0.
#include <array>

#include "traffic.h"

namespace shoal::grid {
namespace {

/// x runs right and y down. Shelves start on every cell that is not highway, and are numbered by row and then column.
struct Floor {
  SHOAL_FN int goal_x(int goal) const { return width / 2 - 1 + goal; }

  std::vector<int> highways() const {
    std::vector<int> all;
    for (int y = 0; y < height; ++y) {
      for (int x = 0; x < width; ++x) {
        const bool leads_to_goal = y > height - column_height - 3 && (x == goal_x(0) || x == goal_x(1));
        all.push_back(x % 3 == 0 || y % (column_height + 1) == 0 || y == height - 1 || leads_to_goal ? 1 : 0);
      }
    }
    return all;
  }

  int width, height, column_height;
};

struct Rules {
  static constexpr int kScriptLength = 32;
  enum Reward { kIndividual, kGlobal, kTwoStage };

  struct Task {
    const char* name;
    int shelf_rows, robots;
  };
  static constexpr std::array<Task, 3> kTasks{{{"tiny-2ag", 1, 2}, {"tiny-4ag", 1, 4}, {"small-4ag", 2, 4}}};

  explicit Rules(Setup& setup) {
    const Task& task = kTasks[setup.choice("task", 0, {kTasks[0].name, kTasks[1].name, kTasks[2].name},
                                           "A standard task, which sets the defaults of shelf_rows and n_agents.")];
    const int rows = setup.integer("shelf_rows", task.shelf_rows, {1, 20}, "Blocks of shelves, from top to bottom.");
    const int columns = setup.integer("shelf_columns", 3, {1, 41}, "Blocks of shelves, from left to right.");
    setup.require(columns % 2 == 1, "shelf_columns", "must be odd");
    setup.require(columns * rows > 1, "shelf_columns",
                  "leaves no shelf, since the middle block of the last row is cleared");
    const int column_height = setup.integer("column_height", 8, {1, 50}, "The height of a block.");
    floor = {3 * columns + 1, (column_height + 1) * rows + 2, column_height};
    const std::vector<int> highways = floor.highways();
    std::vector<int> homes;
    for (int cell = 0; cell < std::ssize(highways); ++cell) {
      if (highways[cell] == 0) homes.push_back(cell);
    }
    is_highway = setup.table(highways);
    home_of = setup.table(homes);

    robots = setup.integer("n_agents", task.robots, {1, 256}, "The number of robots.");
    setup.require(robots <= std::ssize(highways), "n_agents", "must not exceed the cells");
    requests = setup.integer("request_queue_size", robots, {1, 512}, "The shelves that are requested at a time.");
    setup.require(requests < shelves(), "request_queue_size",
                  "must be less than the " + std::to_string(shelves()) + " shelves");
    setup.derived_defaults({"shelf_rows", "n_agents", "request_queue_size"});
    range = setup.integer("sensor_range", 1, {0, 10}, "How many cells a robot sees in each direction.");
    setup.time_limit(setup.integer("max_steps", 500, {1, 1'000'000}, "The step that truncates an episode."));
    most_idle_steps = setup.integer("max_inactivity_steps", 0, {0, 1'000'000},
                                    "Without a delivery, these end an episode; 0 for no limit.");
    reward = static_cast<Reward>(
        setup.choice("reward_type", kIndividual, {"individual", "global", "two_stage"}, "Who is paid, and when."));
    normalises = setup.flag("normalised_coordinates", false, "Whether a robot's own x and y are scaled to [0, 1].");
    const std::vector<float> given =
        setup.reals("request_script", kScriptLength, {-1, to_float(shelves() - 1)},
                    "For traces: the shelf that each delivery requests, or -1 to draw one.");
    std::vector<int> scripted(given.begin(), given.end());
    scripted.resize(kScriptLength + 1, -1);
    script = setup.table(scripted);
    setup.add_agents(setup.group("agent", 8 + 7 * (2 * range + 1) * (2 * range + 1), ActionSpace::discrete(5)), robots);
  }

  SHOAL_FN int shelves() const { return home_of.size; }

  Floor floor;
  Table<int> is_highway, home_of, script;  // by cell, by shelf, by delivery
  int robots, requests, range, most_idle_steps;
  Reward reward;
  bool normalises;
};

class Warehouse {
 public:
  static constexpr const char* summary = "Robots carry requested shelves to a goal, and must put them back.";
  static constexpr bool lockstep = true;

  explicit Warehouse(Setup& setup)
      : rules_(setup),
        x_(setup.per_agent<int>("x")),
        y_(setup.per_agent<int>("y")),
        facing_(setup.per_agent<int>("facing")),
        carrying_(setup.per_agent<int>("carrying")),
        has_delivered_(setup.per_agent<int>("has_delivered")),
        shelf_x_(setup.per_entity<int>("shelf_x", rules_.shelves())),
        shelf_y_(setup.per_entity<int>("shelf_y", rules_.shelves())),
        requests_(setup.per_entity<int>("requests", rules_.requests)),
        deliveries_(setup.per_env<int>("deliveries")),
        idle_steps_(setup.per_env<int>("idle_steps")),
        traffic_(setup, rules_.robots),
        at_hand_(setup.per_agent<int>("at_hand", kScratch)),
        delivered_(setup.per_entity<int>("delivered", kGoals, kScratch)),
        map_(setup.per_entity<int>("map", map_width() * (rules_.floor.height + 2 * rules_.range), kScratch)) {}

  SHOAL_FN void reset(auto& world) const {
    const int width = rules_.floor.width;
    world.each(rules_.shelves(), [&](auto& shelf) {
      const auto cell = shelf.get(rules_.home_of, shelf.id());
      shelf.set(shelf_y_, row_of(cell, width));
      shelf.set(shelf_x_, cell - row_of(cell, width) * width);
    });
    world.once([&](auto& env) {
      for (int robot = 0; robot < rules_.robots; ++robot) {
        const auto cell =
            draw_unused(env, width * rules_.floor.height, robot, [&](int other) { return cell_of(env, other); });
        env.set(y_, robot, row_of(cell, width));
        env.set(x_, robot, cell - row_of(cell, width) * width);
        env.set(facing_, robot, env.uniform_int(4));
        env.set(carrying_, robot, kNoShelf);
        env.set(has_delivered_, robot, 0);
      }
      for (int request = 0; request < rules_.requests; ++request)
        env.set(requests_, request, draw_request(env, request));
      env.set(deliveries_, 0);
      env.set(idle_steps_, 0);
    });
  }

  SHOAL_FN void step(auto& world) const {
    world.each_agent([&](auto& robot) { aim(robot); });
    traffic_.resolve(world);
    world.each_agent([&](auto& robot) {
      move_and_turn(robot);
      lift_or_put_down(robot);
    });
    world.once([&](auto& env) { deliver(env); });
    world.each_agent([&](auto& robot) { pay_for_deliveries(robot); });
  }

  /// The map has an empty margin, so that every robot sees a whole square of it.
  SHOAL_FN void before_observe(auto& world) const {
    world.each(map_.count, [&](auto& cell) { cell.set(map_, 0); });
    world.each(rules_.shelves(),
               [&](auto& shelf) { mark(shelf, shelf.get(shelf_x_), shelf.get(shelf_y_), shelf.integer(kShelf)); });
    world.each(rules_.requests, [&](auto& request) {
      const auto shelf = request.get(requests_);
      mark(request, request.get(shelf_x_, shelf), request.get(shelf_y_, shelf), request.integer(kRequested));
    });
    world.each_agent([&](auto& robot) { mark(robot, robot.get(x_), robot.get(y_), kRobot + robot.get(facing_)); });
  }

  SHOAL_FN void observe(auto& robot) const {
    const auto flag = [&](auto condition) { robot.observe(condition ? robot.real(1) : robot.real(0)); };
    const auto one_hot = [&](auto facing) {
      SHOAL_UNROLL
      for (int each = kUp; each <= kRight; ++each) flag(facing == each);
    };
    const auto x = robot.get(x_), y = robot.get(y_);
    robot.observe(to_float(x) / to_float(rules_.normalises ? rules_.floor.width - 1 : 1));
    robot.observe(to_float(y) / to_float(rules_.normalises ? rules_.floor.height - 1 : 1));
    flag(robot.get(carrying_) != kNoShelf);
    one_hot(robot.get(facing_));
    flag(is_on_highway(robot));
    for (int down = 0; down <= 2 * rules_.range; ++down) {
      for (int across = 0; across <= 2 * rules_.range; ++across) {
        const auto contents = robot.get(map_, (y + down) * map_width() + x + across);
        flag((contents & kRobot) != 0);
        one_hot(contents & (kRobot - 1));  // which is kUp where there is no robot, as in the original
        flag((contents & kShelf) != 0);
        flag((contents & kRequested) != 0);
      }
    }
  }

  void draw(Canvas& canvas) const {
    const Floor& floor = rules_.floor;
    draw_grid(canvas, floor.height, floor.width);
    for (int goal = 0; goal < kGoals; ++goal)
      draw_cell(canvas, centre_of(floor.height - 1, floor.goal_x(goal)), 0.96f, colours::kYellow.faded(0.4f));
    std::vector<Colour> shades(rules_.shelves(), colours::kGrey.faded(0.45f));
    for (int request = 0; request < rules_.requests; ++request)
      shades[canvas.get(requests_, request)] = colours::kGreen;
    for (int shelf = 0; shelf < rules_.shelves(); ++shelf)
      draw_cell(canvas, centre_of(canvas.get(shelf_y_, shelf), canvas.get(shelf_x_, shelf)), 0.84f, shades[shelf]);
    for (int robot = 0; robot < rules_.robots; ++robot) {
      const Vec2 centre = centre_of(canvas.get(y_, robot), canvas.get(x_, robot));
      const Vec2 ahead = centre_of(step_y(canvas.get(facing_, robot)), step_x(canvas.get(facing_, robot)));
      canvas.circle(centre, 0.32f, canvas.get(carrying_, robot) != kNoShelf ? colours::kRed : colours::kBlue);
      canvas.line(centre, centre + ahead * 0.32f, 0.1f, {15, 20, 32});
    }
  }

 private:
  static constexpr int kForward = 1, kTurnLeft = 2, kTurnRight = 3, kToggleLoad = 4;
  static constexpr int kUp = 0, kDown = 1, kLeft = 2, kRight = 3;
  static constexpr int kRobot = 4, kShelf = 8, kRequested = 16;  // bits of the map, above a robot's facing
  static constexpr int kNoShelf = -1, kGoals = 2;

  template <class Int>
  SHOAL_FN static Int step_x(Int facing) {
    return one_if<Int>(facing == kRight) - one_if<Int>(facing == kLeft);
  }
  template <class Int>
  SHOAL_FN static Int step_y(Int facing) {
    return one_if<Int>(facing == kDown) - one_if<Int>(facing == kUp);
  }

  SHOAL_FN int map_width() const { return rules_.floor.width + 2 * rules_.range; }
  SHOAL_FN void mark(auto& entity, auto x, auto y, auto bits) const {
    entity.add(map_, (y + rules_.range) * map_width() + x + rules_.range, bits);
  }
  SHOAL_FN auto cell_of(const auto& entity, int robot) const {
    return entity.get(y_, robot) * rules_.floor.width + entity.get(x_, robot);
  }
  SHOAL_FN auto is_on_highway(const auto& robot) const {
    return robot.get(rules_.is_highway, cell_of(robot, robot.id())) != 0;
  }

  /// A shelf that is none of the first `taken` requests.
  SHOAL_FN auto draw_request(auto& env, int taken) const {
    return draw_unused(env, rules_.shelves(), taken, [&](int request) { return env.get(requests_, request); });
  }

  /// Also finds the shelf that nobody carries in the cell ahead, or for a robot that does not go forward in its own.
  SHOAL_FN void aim(auto& robot) const {
    const auto goes = robot.action() == kForward, is_loaded = robot.get(carrying_) != kNoShelf;
    const auto zero = robot.integer(0);
    const auto x = robot.get(x_) + (goes ? step_x(robot.get(facing_)) : zero);
    const auto y = robot.get(y_) + (goes ? step_y(robot.get(facing_)) : zero);
    auto shelf = robot.integer(kNoShelf);
    if (any(is_loaded ? goes : robot.action() == kToggleLoad)) {
      for (int each = 0; each < rules_.shelves(); ++each)
        shelf = robot.get(shelf_x_, each) == x && robot.get(shelf_y_, each) == y ? robot.integer(each) : shelf;
      for (int other = 0; other < rules_.robots; ++other)
        shelf = robot.get(carrying_, other) == shelf ? robot.integer(kNoShelf) : shelf;
    }
    robot.set(at_hand_, shelf);
    const auto is_open =
        x >= 0 && x < rules_.floor.width && y >= 0 && y < rules_.floor.height && (!is_loaded || shelf == kNoShelf);
    const auto cell = cell_of(robot, robot.id());
    traffic_.aim(robot, cell, is_open ? y * rules_.floor.width + x : cell);
  }

  SHOAL_FN void move_and_turn(auto& robot) const {
    const auto zero = robot.integer(0), facing = robot.get(facing_), shelf = robot.get(carrying_);
    const auto moves = traffic_.moves(robot);
    const auto right = moves ? step_x(facing) : zero, down = moves ? step_y(facing) : zero;
    robot.set(x_, robot.get(x_) + right);
    robot.set(y_, robot.get(y_) + down);
    robot.add(shelf_x_, shoal::max(shelf, 0), shelf != kNoShelf ? right : zero);
    robot.add(shelf_y_, shoal::max(shelf, 0), shelf != kNoShelf ? down : zero);
    const auto to_the_left = facing < kLeft ? facing + kLeft : kRight - facing;
    const auto action = robot.action();
    robot.set(facing_, action == kTurnLeft ? to_the_left : action == kTurnRight ? to_the_left ^ 1 : facing);
  }

  SHOAL_FN void lift_or_put_down(auto& robot) const {
    const auto toggles = robot.action() == kToggleLoad;
    const auto shelf = robot.get(carrying_);
    const auto puts_down = toggles && shelf != kNoShelf && !is_on_highway(robot);
    robot.set(carrying_, puts_down                      ? robot.integer(kNoShelf)
                         : toggles && shelf == kNoShelf ? robot.get(at_hand_)
                                                        : shelf);
    if (rules_.reward == Rules::kTwoStage)
      robot.reward(puts_down && robot.get(has_delivered_) != 0 ? robot.real(0.5f) : robot.real(0));
    robot.set(has_delivered_, puts_down ? robot.integer(0) : robot.get(has_delivered_));
  }

  SHOAL_FN void deliver(auto& env) const {
    const auto before = env.get(deliveries_);
    auto is_any_there = before < 0;
    for (int robot = 0; robot < rules_.robots; ++robot)
      is_any_there =
          is_any_there || (env.get(y_, robot) == rules_.floor.height - 1 && env.get(carrying_, robot) != kNoShelf);
    for (int goal = 0; goal < kGoals; ++goal)
      env.set(delivered_, goal, any(is_any_there) ? deliver_at(env, goal) : env.integer(kNoShelf));
    env.set(idle_steps_, env.get(deliveries_) == before ? env.get(idle_steps_) + 1 : env.integer(0));
    if (rules_.most_idle_steps > 0) env.terminate(env.get(idle_steps_) >= rules_.most_idle_steps);
  }

  /// Returns the shelf that is delivered there, and requests another in its place.
  SHOAL_FN auto deliver_at(auto& env, int goal) const {
    const auto count = env.get(deliveries_);
    const auto drawn = draw_request(env, rules_.requests);
    const auto scripted = env.get(rules_.script, shoal::min(count, +Rules::kScriptLength));
    auto delivered = env.integer(kNoShelf);
    for (int request = 0; request < rules_.requests; ++request) {
      const auto shelf = env.get(requests_, request);
      const auto is_there =
          env.get(shelf_x_, shelf) == rules_.floor.goal_x(goal) && env.get(shelf_y_, shelf) == rules_.floor.height - 1;
      delivered = is_there ? shelf : delivered;
      env.set(requests_, request, !is_there ? shelf : scripted != kNoShelf ? scripted : drawn);
    }
    env.set(deliveries_, delivered != kNoShelf ? count + 1 : count);
    return delivered;
  }

  SHOAL_FN void pay_for_deliveries(auto& robot) const {
    for (int goal = 0; goal < kGoals; ++goal) {
      const auto shelf = robot.get(delivered_, goal);
      auto is_paid = shelf != kNoShelf;
      if (rules_.reward != Rules::kGlobal) is_paid = is_paid && robot.get(carrying_) == shelf;
      robot.reward(is_paid ? robot.real(rules_.reward == Rules::kTwoStage ? 0.5f : 1) : robot.real(0));
      if (rules_.reward == Rules::kTwoStage)
        robot.set(has_delivered_, is_paid ? robot.integer(1) : robot.get(has_delivered_));
    }
  }

  Rules rules_;
  Field<int> x_, y_, facing_, carrying_, has_delivered_;
  Field<int> shelf_x_, shelf_y_, requests_;
  Variable<int> deliveries_, idle_steps_;
  Traffic traffic_;
  Field<int> at_hand_;    // the shelf that a robot would lift or run into
  Field<int> delivered_;  // by goal: the shelf, in this step
  Field<int> map_;
};

}  // namespace

SHOAL_ENVIRONMENT(Warehouse)

}  // namespace shoal::grid
