// Minimax polynomials, lowest coefficient first. Written by scripts/fit-polynomials.
#pragma once

#include <array>

namespace weft::jit::polynomials {

// exp(r) = 1 + r P(r), for |r| <= ln(2) / 2.
// Relative error in float32, before rounding: 9.2e-08.
inline constexpr std::array<double, 5> kExpFloat32{0.999999702, 0.499991477, 0.166676372, 0.0418980941, 0.00829028618};
// Relative error in float64, before rounding: 3.4e-18.
inline constexpr std::array<double, 11> kExpFloat64{1.0,
                                                    0.5000000000000012,
                                                    0.16666666666666216,
                                                    0.0416666666665174,
                                                    0.008333333333550274,
                                                    0.0013888888946476518,
                                                    0.0001984126943600391,
                                                    2.480149049745499e-05,
                                                    2.75576270718353e-06,
                                                    2.7631087111104094e-07,
                                                    2.4991409619037674e-08};

// expm1(r) = r + r^2 P(r), for |r| <= ln(2) / 2.
// Relative error in float32, before rounding: 1.3e-08.
inline constexpr std::array<double, 5> kExpm1Float32{0.49999997, 0.166665435, 0.0416672006, 0.00836653821,
                                                     0.00138825143};
// Relative error in float64, before rounding: 2.6e-19.
inline constexpr std::array<double, 11> kExpm1Float64{0.5,
                                                      0.16666666666666677,
                                                      0.04166666666666651,
                                                      0.008333333333321667,
                                                      0.0013888888888962515,
                                                      0.00019841269886036272,
                                                      2.4801587172359527e-05,
                                                      2.7557244295552874e-06,
                                                      2.755740271034012e-07,
                                                      2.5109008777338143e-08,
                                                      2.087533478594373e-09};

// log((1 + s) / (1 - s)) = 2 s + s^3 P(s^2), for |s| <= 3 - sqrt(8).
// Relative error in float32, before rounding: 8.1e-10.
inline constexpr std::array<double, 3> kLogFloat32{0.666667759, 0.399775386, 0.298718542};
// Relative error in float64, before rounding: 1.2e-18.
inline constexpr std::array<double, 7> kLogFloat64{0.6666666666666734, 0.3999999999941435, 0.28571428742468075,
                                                   0.2222219856427264, 0.1818356482202997, 0.15314037058154584,
                                                   0.1479609249113389};

// sin(r) = r + r^3 P(r^2), for |r| a little beyond pi / 4.
// Relative error in float32, before rounding: 5.6e-09.
inline constexpr std::array<double, 3> kSinFloat32{-0.166666508, 0.00833189022, -0.000194792185};
// Relative error in float64, before rounding: 3.6e-18.
inline constexpr std::array<double, 6> kSinFloat64{-0.1666666666666663,    0.008333333333322144,
                                                   -0.0001984126982958186, 2.7557313610355282e-06,
                                                   -2.505074488501271e-08, 1.5896003939530226e-10};

// cos(r) = 1 + r^2 P(r^2), for |r| a little beyond pi / 4.
// Relative error in float32, before rounding: 9.4e-11.
inline constexpr std::array<double, 4> kCosFloat32{-0.5, 0.0416666046, -0.00138862326, 2.43421146e-05};
// Relative error in float64, before rounding: 3.4e-20.
inline constexpr std::array<double, 7> kCosFloat64{-0.5,
                                                   0.041666666666666484,
                                                   -0.001388888888886327,
                                                   2.48015872846704e-05,
                                                   -2.755731324912495e-07,
                                                   2.087559694333494e-09,
                                                   -1.1353930505238644e-11};

// atan(t) = t + t^3 P(t^2), for |t| <= 1.
// Relative error in float32, before rounding: 1.5e-08.
inline constexpr std::array<double, 8> kAtanFloat32{-0.333331674,  0.199941367,  -0.142142102,  0.106789477,
                                                    -0.0758059546, 0.0435537547, -0.0165813249, 0.00297462707};
// Relative error in float64, before rounding: 4.1e-18.
inline constexpr std::array<double, 20> kAtanFloat64{
    -0.33333333333333093, 0.19999999999955448,   -0.142857142828028,    0.11111111013666047,    -0.090909071195016,
    0.07692281189412456,  -0.06666415017833627,  0.058805926705796756,  -0.05253806058091447,   0.04723295055521772,
    -0.04221722220998274, 0.03669361565381364,   -0.029985708088673305, 0.022085318112819188,   -0.013995145720036888,
    0.007263473226187667, -0.002919403836629049, 0.0008435075257890604, -0.0001548022700328875, 1.3489828465293491e-05};

// erf(x) = x + x P(x^2), for |x| <= 1.
// Relative error in float32, before rounding: 1.2e-09.
inline constexpr std::array<double, 7> kErfFloat32{0.128379166,   -0.37612626,    0.112836003,   -0.0268544443,
                                                   0.00518953521, -0.00080208393, 7.88911348e-05};
// Relative error in float64, before rounding: 7.1e-18.
inline constexpr std::array<double, 12> kErfFloat64{
    0.12837916709551256,   -0.3761263890318355,     0.11283791670945251,    -0.026866170643275913,
    0.005223977607421526,  -0.0008548325989625486,  0.00012055295318893576, -1.4924744641022329e-05,
    1.644751748978055e-06, -1.6209175036462416e-07, 1.372297456553698e-08,  -7.801189044784352e-10};

// erfc(1 + u) = exp(P(u)), from u = 0 to where erf rounds to 1: 3 in float32, and 5 in float64.
// Relative error in float32, before rounding: 1.0e-09.
inline constexpr std::array<double, 7> kErfcFloat32{-1.84960556,   -2.6389668,     -0.84311831,   -0.0415006801,
                                                    0.00989087578, -0.00182615034, 0.000185570389};
// Relative error in float64, before rounding: 1.3e-18.
inline constexpr std::array<double, 19> kErfcFloat64{
    -1.8496055099332482,    -2.638967514234788,      -0.8431072563586853,     -0.04156109804161034,
    0.010033825372034417,   -0.0019779025510259637,  0.00023732240384098904,  2.6278118683126676e-05,
    -2.715965372953196e-05, 9.609774109184744e-06,   -2.0608113409465588e-06, 1.43793988385259e-07,
    9.694337130101447e-08,  -5.1744359078988306e-08, 1.480773522934503e-08,   -2.8381966121801073e-09,
    3.6395321834886586e-10, -2.8389162584982723e-11, 1.0200028527463296e-12};

}  // namespace weft::jit::polynomials
