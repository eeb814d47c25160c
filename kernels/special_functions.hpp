// Special functions of one or two numbers, on Boost.Math. Outside its domain, each gives what libtorch's does.
#pragma once

namespace weft::kernels {

double normal_quantile(double probability);

// exp(-|x|) times the modified Bessel function of the first kind, of order 0 or 1.
double scaled_bessel_i(int order, double x);

// A result that will be rounded to float32 needs fewer digits, and half the time.
double incomplete_gamma(bool is_upper, bool is_for_float32, double a, double x);

// `order` is at least 1.
double polygamma(int order, double x);

double hurwitz_zeta(double s, double q);

}  // namespace weft::kernels
