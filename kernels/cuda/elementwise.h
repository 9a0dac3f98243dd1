// Small kernels that several operations share.
#pragma once

#include "backend.h"
#include "cuda/stream.h"

namespace shoal::kernels::cuda {

void act_uniformly(const Stream& stream, const ActBatch& batch);

void copy_rows(const Stream& stream, const RowCopy& copy);
void copy_words(const Stream& stream, const WordCopy& copy);
void find_not_finite(const Stream& stream, const ObservedRows& rows, int* found);

void switch_stage(const Stream& stream, StageClock* clock, Stage stage);

/// total[i] += more[i], for float or double.
template <class T>
void add(const Stream& stream, T* total, const T* more, int size);

/// Adds up `partials`, [count][size], in a fixed order, which atomics would not keep. With `accumulate`, adds that to
/// `total`.
template <class T>
void sum_partials(const Stream& stream, const T* partials, int count, int size, T* total, bool accumulate = false);

}  // namespace shoal::kernels::cuda
