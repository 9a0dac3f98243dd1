// Small operations on arrays in device memory, for host code.
#pragma once

#include "kernels/device/encoded.h"
#include "kernels/device/matrix.h"

namespace shoal::kernels {

/// Rows of values, of which only the active ones count.
struct ActiveRows {
  int count, size;
  EncodedRows values;                    // [count][size]
  const std::uint8_t* active = nullptr;  // [count]; null where all rows are active

  SHOAL_FN bool counts(int row) const { return active == nullptr || active[row] != 0; }
};

template <class T>
struct AddVector {
  T* total;
  const T* more;
  int count;

  SHOAL_FN void operator()(int index) const { total[index] += more[index]; }
};

/// total += *weight * more.
struct AddWeighted {
  float* total;
  const float *more, *weight;
  int count;

  SHOAL_FN void operator()(int index) const { total[index] += *weight * more[index]; }
};

struct CopyWords {
  int* to;
  const int* to_index;
  const int* from;
  const int* from_index;
  int count;

  SHOAL_FN void operator()(int index) const { to[to_index[index]] = from[from_index[index]]; }
};

template <class D, class Function>
void for_each_on(Backend backend, const Function& function);

/// Runs a function for each index below its `count`. Some source must give SHOAL_APPLIED the function's type.
template <class Function>
void apply(Backend backend, const Function& function) {
  SHOAL_DISPATCH(backend, for_each_on, Function)(backend, function);
}

/// Sets `*found` to 1 if a value of an active row is infinite or NaN.
void find_not_finite(Backend backend, const ActiveRows& rows, int* found);

template <class D>
void refresh_copies(Backend backend, const Parameters& parameters);

}  // namespace shoal::kernels
