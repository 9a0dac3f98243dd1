// Writing an environment. docs/tutorial.md walks through it, and docs/authoring.md lists the parts.
//
//   struct Game {
//     static constexpr const char* summary = "One line on what it is.";
//     static constexpr bool lockstep = true;            // optional: no phase branches on state; or lockstep_agents
//     using Observation = std::uint8_t;                 // optional: float, std::uint8_t or bool
//     explicit Game(shoal::Setup& setup);               // declares parameters, groups and state
//     SHOAL_FN void reset(auto& world) const;           // phases that set all state
//     SHOAL_FN void step(auto& world) const;            // phases that move, reward and terminate
//     SHOAL_FN void before_observe(auto& world) const;  // optional phases that derive what `observe` reads
//     SHOAL_FN void observe(auto& agent) const;         // or (agent, threads): see Setup::sparse_observations
//     SHOAL_FN void observe_entity(auto& agent, int index) const;  // optional: see Setup::observed_entities
//     SHOAL_FN void act(auto& world, shoal::Script script) const;  // optional phases that play: see Setup::script
//     void draw(shoal::Canvas& canvas) const;           // optional: shapes for replays, on the host
//   };
//   SHOAL_ENVIRONMENT(Game)
//
// The struct holds only numbers and handles, because it is copied to the GPU.
#pragma once

#include <shoal/canvas.h>
#include <shoal/detail/entry.h>
#include <shoal/entity.h>
#include <shoal/math.h>
#include <shoal/setup.h>
