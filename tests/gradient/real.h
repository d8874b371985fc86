#pragma once

#include <mpfr.h>

namespace sinter::testing {

/// An MPFR number of the default precision.
class Real {
 public:
  Real(double value = 0) { mpfr_init_set_d(&number_, value, MPFR_RNDN); }
  Real(const Real& other) { mpfr_init_set(&number_, &other.number_, MPFR_RNDN); }
  Real& operator=(Real other) {
    mpfr_swap(&number_, &other.number_);
    return *this;
  }
  ~Real() { mpfr_clear(&number_); }

  /// The result of an MPFR function.
  template <auto& Function, class... Operands>
  static Real of(const Operands&... operands) {
    Real result;
    Function(&result.number_, &operands.number_..., MPFR_RNDN);
    return result;
  }

  [[nodiscard]] double rounded() const { return mpfr_get_d(&number_, MPFR_RNDN); }

  friend Real operator+(const Real& a, const Real& b) { return of<mpfr_add>(a, b); }
  friend Real operator-(const Real& a, const Real& b) { return of<mpfr_sub>(a, b); }
  friend Real operator*(const Real& a, const Real& b) { return of<mpfr_mul>(a, b); }
  friend Real operator/(const Real& a, const Real& b) { return of<mpfr_div>(a, b); }
  friend Real operator-(const Real& a) { return of<mpfr_neg>(a); }

 private:
  __mpfr_struct number_{};
};

}  // namespace sinter::testing
