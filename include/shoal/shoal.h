// The whole API for using shoal. To write an environment, include <shoal/environment.h>.
#pragma once

#include <shoal/batch.h>
#include <shoal/benchmark.h>
#include <shoal/check.h>
#include <shoal/config.h>
#include <shoal/evaluate.h>
#include <shoal/exploit.h>
#include <shoal/export.h>
#include <shoal/placement.h>
#include <shoal/policy.h>
#include <shoal/replay.h>
#include <shoal/report.h>
#include <shoal/run.h>
#include <shoal/tournament.h>
#include <shoal/trainer.h>
#include <shoal/version.h>
