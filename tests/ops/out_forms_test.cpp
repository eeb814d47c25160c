// Every in-place and `_out` form is checked against its op's function, and an out is written whole or not at all.
#include <gmock/gmock.h>

#include "tests/ops/checks.hpp"
#include "tests/ops/outcome.hpp"

namespace weft::op_table {
namespace {

using testing::IsEmpty;

Tensor unswapped() { return arange(1, 4, kInt32); }

// The ops whose rows wrap them in other calls, to be rid of a sign or a layout that their results are free to choose.
std::vector<std::pair<Call, std::vector<Input>>> bare_calls() {
  return {
      {ALL_FORMS(concatenate, {a, b}), {reals({3, 2}), reals({3, 2})}},
      {ALL_FORMS(row_stack, {a, b}), {reals({3}), reals({3})}},
      {ALL_FORMS(ger, a, b), {reals({3}), reals({3})}},
      {ALL_FORMS(nonzero_static, a, 4), {reals({3, 2})}},
      {ALL_FORMS(reflection_pad1d, a, {1, 2}), {reals({2, 3})}},
      {ALL_FORMS(reflection_pad2d, a, {1, 2, 1, 2}), {reals({2, 3, 3})}},
      {ALL_FORMS(reflection_pad3d, a, {1, 2, 1, 2, 1, 2}), {reals({2, 3, 3, 3})}},
      {ALL_FORMS(replication_pad1d, a, {1, 2}), {reals({2, 3})}},
      {ALL_FORMS(replication_pad2d, a, {1, 2, 1, 2}), {reals({2, 3, 3})}},
      {ALL_FORMS(replication_pad3d, a, {1, 2, 1, 2, 1, 2}), {reals({2, 3, 3, 3})}},
      {ALL_FORMS(fft_fft, a), {reals({4, 6})}},
      {ALL_FORMS(fft_fft2, a), {reals({4, 6})}},
      {ALL_FORMS(fft_fftn, a), {reals({4, 6})}},
      {ALL_FORMS(fft_ifft, a), {reals({4, 6})}},
      {ALL_FORMS(fft_ifft2, a), {reals({4, 6})}},
      {ALL_FORMS(fft_ifftn, a), {reals({4, 6})}},
      {ALL_FORMS(fft_rfft, a), {reals({4, 6})}},
      {ALL_FORMS(fft_rfft2, a), {reals({4, 6})}},
      {ALL_FORMS(fft_rfftn, a), {reals({4, 6})}},
      {ALL_FORMS(fft_irfft, a), {reals({4, 6})}},
      {ALL_FORMS(fft_irfft2, a), {reals({4, 6})}},
      {ALL_FORMS(fft_irfftn, a), {reals({4, 6})}},
      {ALL_FORMS(fft_hfft, a), {reals({4, 6})}},
      {ALL_FORMS(fft_hfft2, a), {reals({4, 6})}},
      {ALL_FORMS(fft_hfftn, a), {reals({4, 6})}},
      {ALL_FORMS(fft_ihfft, a), {reals({4, 6})}},
      {ALL_FORMS(fft_ihfft2, a), {reals({4, 6})}},
      {ALL_FORMS(fft_ihfftn, a), {reals({4, 6})}},
      {ALL_FORMS(linalg_lu_factor, regular(a)), {reals({3, 3})}},
      {ALL_FORMS(linalg_qr, regular(a)), {reals({3, 3})}},
      {ALL_FORMS(geqrf, a.detach()), {reals({3, 3})}},
      {ALL_FORMS(linalg_svdvals, regular(a)), {reals({3, 3})}},
      {ALL_FORMS(linalg_inv, regular(a)), {reals({3, 3})}},
      {ALL_FORMS(inverse, regular(a)), {reals({3, 3})}},
      {ALL_FORMS(linalg_inv_ex, regular(a)), {reals({3, 3})}},
      {ALL_FORMS(linalg_det, regular(a)), {reals({3, 3})}},
      {ALL_FORMS(linalg_slogdet, regular(a)), {reals({3, 3})}},
      {ALL_FORMS(slogdet, regular(a)), {reals({3, 3})}},
      {ALL_FORMS(linalg_pinv, regular(a)), {reals({3, 3})}},
      {ALL_FORMS(linalg_matrix_rank, regular(a)), {reals({3, 3})}},
      {ALL_FORMS(linalg_matrix_norm, regular(a)), {reals({3, 3})}},
      {ALL_FORMS(linalg_norm, regular(a)), {reals({3, 3})}},
      {ALL_FORMS(nuclear_norm, regular(a)), {reals({3, 3})}},
      {ALL_FORMS(linalg_cond, regular(a)), {reals({3, 3})}},
      {ALL_FORMS(linalg_eigvals, regular(a)), {reals({3, 3})}},
      {ALL_FORMS(linalg_eig, regular(a.detach())), {reals({3, 3})}},
      {ALL_FORMS(linalg_cholesky, positive_definite(a)), {reals({3, 3})}},
      {ALL_FORMS(linalg_cholesky_ex, positive_definite(a)), {reals({3, 3})}},
      {ALL_FORMS(linalg_eigh, positive_definite(a)), {reals({3, 3})}},
      {ALL_FORMS(linalg_eigvalsh, positive_definite(a)), {reals({3, 3})}},
      {ALL_FORMS(linalg_householder_product, a, b), {reals({3, 3}), reals({3})}},
      {ALL_FORMS(orgqr, a, b), {reals({3, 3}), reals({3})}},
      {ALL_FORMS(ormqr, a, b, c), {reals({3, 3}), reals({3}), reals({3, 2})}},
      {ALL_FORMS(linalg_solve, regular(a), b), {reals({3, 3}), reals({3, 2})}},
      {ALL_FORMS(linalg_solve_ex, regular(a), b), {reals({3, 3}), reals({3, 2})}},
      {ALL_FORMS(linalg_solve_triangular, regular(a), b, true), {reals({3, 3}), reals({3, 2})}},
      {ALL_FORMS(linalg_lu_solve, regular(a), unswapped(), b), {reals({3, 3}), reals({3, 2})}},
      {ALL_FORMS(lu_solve, b, regular(a), unswapped()), {reals({3, 3}), reals({3, 2})}},
      {ALL_FORMS(triangular_solve, b, regular(a)), {reals({3, 3}), reals({3, 2})}},
      {ALL_FORMS(cholesky_solve, b, regular(a)), {reals({3, 3}), reals({3, 2})}},
      {ALL_FORMS(linalg_tensorsolve, regular(a), b), {reals({3, 3}), reals({3})}},
      {ALL_FORMS(linalg_tensorinv, regular(a), 1), {reals({3, 3})}},
      {ALL_FORMS(cholesky_inverse, regular(a)), {reals({3, 3})}},
      {ALL_FORMS(linalg_multi_dot, {a, a, b}), {reals({3, 3}), reals({3, 2})}},
      {ALL_FORMS(chain_matmul, {a, a, b}), {reals({3, 3}), reals({3, 2})}},
      {ALL_FORMS(linalg_matmul, a, b), {reals({3, 3}), reals({3, 2})}},
      {ALL_FORMS(vdot, a, b), {reals({3}), reals({3})}},
      {ALL_FORMS(linalg_vecdot, a, b), {reals({3, 3}), reals({3})}},
      {ALL_FORMS(linalg_matrix_power, a, 3), {reals({3, 3})}},
      {ALL_FORMS(matrix_power, a, 3), {reals({3, 3})}},
      {ALL_FORMS(frobenius_norm, a, {0, 1}), {reals({3, 3})}},
      {ALL_FORMS(nll_loss2d, a, b), {reals({2, 3, 2, 2}), places({2, 2, 2}, 3)}},
      {ALL_FORMS(soft_margin_loss, a, b), {reals({3, 3}), reals({3, 3})}},
      {ALL_FORMS(multi_margin_loss, a, b), {reals({3, 3}), places({3}, 3)}},
      {ALL_FORMS(multilabel_margin_loss, a, b), {reals({3, 3}), places({3, 3}, 3)}},
      {ALL_FORMS(float_power, a, 2), {reals({3, 3})}},
      {ALL_FORMS(nanmedian, a, 1), {reals({3, 3})}},
      {ALL_FORMS(nanquantile, a, 0.3, 1), {reals({3, 3})}},
      {ALL_FORMS(mode, a), {reals({3, 3})}},
      {ALL_FORMS(histogram, a.detach(), 4), {reals({3, 3})}},
      {ALL_FORMS(special_erfcx, a), {reals({5}, 0.1, 0.9)}},
      {ALL_FORMS(special_ndtr, a), {reals({5}, 0.1, 0.9)}},
      {ALL_FORMS(special_log_ndtr, a), {reals({5}, 0.1, 0.9)}},
      {ALL_FORMS(special_entr, a), {reals({5}, 0.1, 0.9)}},
      {ALL_FORMS(special_ndtri, a), {reals({5}, 0.1, 0.9)}},
      {ALL_FORMS(special_i0e, a), {reals({5}, 0.1, 0.9)}},
      {ALL_FORMS(special_i1, a), {reals({5}, 0.1, 0.9)}},
      {ALL_FORMS(special_i1e, a), {reals({5}, 0.1, 0.9)}},
      {ALL_FORMS(special_xlog1py, a, b), {reals({3}), positives({3})}},
      {ALL_FORMS(polygamma, 1, a), {positives({3})}},
      {ALL_FORMS(special_zeta, 3, a), {positives({3})}},
      {ALL_FORMS(frexp, a), {reals({3})}},
      {ALL_FORMS(im2col, a, {2, 2}, {1, 1}, {0, 0}, {1, 1}), {reals({1, 2, 3, 3})}},
      {ALL_FORMS(col2im, a, {3, 3}, {2, 2}, {1, 1}, {0, 0}, {1, 1}), {reals({1, 8, 4})}},
      {ALL_FORMS(upsample_nearest1d, a, Sizes(1, 3)), {reals({1, 2, 2})}},
      {ALL_FORMS(upsample_nearest2d, a, Sizes(2, 3)), {reals({1, 2, 2, 2})}},
      {ALL_FORMS(upsample_nearest3d, a, Sizes(3, 3)), {reals({1, 2, 2, 2, 2})}},
      {ALL_FORMS(upsample_linear1d, a, Sizes(1, 3), false), {reals({1, 2, 2})}},
      {ALL_FORMS(upsample_bilinear2d, a, Sizes(2, 3), false), {reals({1, 2, 2, 2})}},
      {ALL_FORMS(upsample_trilinear3d, a, Sizes(3, 3), false), {reals({1, 2, 2, 2, 2})}},
      {ALL_FORMS(upsample_bicubic2d, a, Sizes(2, 3), false), {reals({1, 2, 2, 2})}},
  };
}

TEST(OpTableForms, EachInPlaceAndOutFormIsChecked) {
  std::set<std::string> unchecked = listed_forms();
  for (const Family& family : kFamilies) {
    const Table table = family.rows();
    for (const Row& row : table.rows()) {
      for (const Sample& sample : row.samples) {
        std::vector<Call> calls = sample.spellings;
        calls.push_back(sample.call);
        for (const Call& call : calls) {
          if (call.check_forms == nullptr) continue;
          const FormCheck check(call, make_inputs(sample.inputs, row.dtypes.front()));
          for (const std::string& name : check.accepted) unchecked.erase(name);
        }
      }
    }
  }
  for (const auto& [call, inputs] : bare_calls()) {
    const FormCheck check(call, make_inputs(inputs, kFloat64));
    EXPECT_THAT(check.failures, IsEmpty()) << call.text;
    for (const std::string& name : check.accepted) unchecked.erase(name);
  }
  EXPECT_THAT(unchecked, IsEmpty());
}

TEST(OpTableForms, AnOutFormThatThrowsWritesNothing) {
  Tensor values = zeros({2});
  Tensor indices = zeros({3}, kInt64);
  EXPECT_THROW(sort_out(values, indices, tensor({2.0, 1.0})), Error);
  EXPECT_TRUE(values.equal(zeros({2})));
}

TEST(OpTableForms, AnOutMayBeAnOperand) {
  Tensor x = tensor({{1.0, 2.0}, {3.0, 4.0}});
  mm_out(x, x, x);
  EXPECT_TRUE(x.equal(tensor({{7.0, 10.0}, {15.0, 22.0}})));
}

}  // namespace
}  // namespace weft::op_table
