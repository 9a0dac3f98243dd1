// Evaluations, as text and as JSON.
#pragma once

#include <shoal/evaluate.h>

#include "output.h"

namespace shoal::cli {

Json to_json(const Evaluation& result);
/// As the first, with `baseline` and `difference` beside its keys.
Json to_json(const PairedEvaluation& result);

void print_scores(const Evaluation& result);
/// The titles stand over the columns of the scores and the baseline.
void print_scores(const PairedEvaluation& result, const char* title, const char* baseline_title);

}  // namespace shoal::cli
