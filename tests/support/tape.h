// Reverse-mode differentiation in double precision, so that the reference states only forward formulas.
#pragma once

#include <cmath>
#include <vector>

namespace shoal::test::reference {

class Tape;

struct Number {
  Number(double constant = 0) : value(constant) {}
  Number(double value, Tape* tape, int id) : value(value), tape(tape), id(id) {}

  double value;
  Tape* tape = nullptr;  // null for a constant
  int id = 0;
};

/// Its first numbers are the parameters.
class Tape {
 public:
  explicit Tape(int parameters) : parameters_(parameters), adjoints_(parameters) {}

  Number add_number(double value) {
    adjoints_.push_back(0);
    return {value, this, static_cast<int>(adjoints_.size()) - 1};
  }
  void add_edge(const Number& result, const Number& operand, double slope) {
    if (operand.tape != nullptr) edges_.push_back({result.id, operand.id, slope});
  }

  /// Adds the derivatives of `result` to the gradient, and forgets all other numbers.
  void differentiate(const Number& result) {
    if (result.tape != nullptr) adjoints_[result.id] += 1;
    for (; !edges_.empty(); edges_.pop_back()) {
      const Edge& edge = edges_.back();
      adjoints_[edge.operand] += edge.slope * adjoints_[edge.result];
    }
    adjoints_.resize(parameters_);
  }
  const std::vector<double>& gradient() const { return adjoints_; }

 private:
  struct Edge {
    int result, operand;
    double slope;
  };

  int parameters_;
  std::vector<double> adjoints_;
  std::vector<Edge> edges_;
};

inline Number derived(double value, const Number& a, double by_a, const Number& b = {}, double by_b = 0) {
  Tape* tape = a.tape != nullptr ? a.tape : b.tape;
  if (tape == nullptr) return value;
  const Number result = tape->add_number(value);
  tape->add_edge(result, a, by_a);
  tape->add_edge(result, b, by_b);
  return result;
}

inline Number operator+(const Number& a, const Number& b) { return derived(a.value + b.value, a, 1, b, 1); }
inline Number operator-(const Number& a, const Number& b) { return derived(a.value - b.value, a, 1, b, -1); }
inline Number operator*(const Number& a, const Number& b) { return derived(a.value * b.value, a, b.value, b, a.value); }
inline Number exp(const Number& a) { return derived(std::exp(a.value), a, std::exp(a.value)); }
inline Number log(const Number& a) { return derived(std::log(a.value), a, 1 / a.value); }
inline Number tanh(const Number& a) { return derived(std::tanh(a.value), a, 1 / std::pow(std::cosh(a.value), 2)); }
inline Number erf(const Number& a) { return derived(std::erf(a.value), a, M_2_SQRTPI * std::exp(-a.value * a.value)); }
inline Number min(const Number& a, const Number& b) { return a.value <= b.value ? a : b; }
inline Number max(const Number& a, const Number& b) { return a.value >= b.value ? a : b; }
inline Number sigmoid(const Number& a) { return 0.5 + 0.5 * tanh(0.5 * a); }

}  // namespace shoal::test::reference
