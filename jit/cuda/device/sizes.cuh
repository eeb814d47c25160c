// Works out the words of the table that depend on sizes which only the device knows.

enum class Formula : i64 { load, add_terms, floor_div, min, max };

// A formula is its kind, the word that it sets, and then its operands, which are positions in the table.
INLINE void apply_formula(i64 table, const i64* formula) {
  const auto word = [table](i64 position) -> i64& { return at<i64>(table, position); };
  i64& result = word(formula[1]);
  switch (static_cast<Formula>(formula[0])) {
    case Formula::load: result = at<i64>(result, 0); break;
    case Formula::add_terms: {
      // The count of terms, and for each: its coefficient, its count of factors, and those.
      const i64* term = formula + 3;
      for (i64 left = formula[2]; left > 0; --left, term += 2 + term[1]) {
        i64 product = term[0];
        for (i64 factor = 0; factor < term[1]; ++factor) product = Mul()(product, word(term[2 + factor]));
        result = Add()(result, product);
      }
      break;
    }
    case Formula::floor_div: {
      const i64 a = word(formula[2]), b = word(formula[3]);
      result = quotient(a, b) - (left_over(a, b) != 0 && (a < 0) != (b < 0) ? 1 : 0);
      break;
    }
    case Formula::min: result = Min()(word(formula[2]), word(formula[3])); break;
    case Formula::max: result = Max()(word(formula[2]), word(formula[3])); break;
  }
}

// The words are: the table's address; the count of levels; and for each level, its count of formulas and where each
// one is. A formula needs only the levels before its own. One block does it all.
INLINE void work_out_sizes(const Job& job) {
  const i64* level = job.words + 2;
  for (i64 left = job.words[1]; left > 0; --left, level += 1 + level[0]) {
    for (i64 i = threadIdx.x; i < level[0]; i += kThreads) apply_formula(job.words[0], job.words + level[1 + i]);
    __syncthreads();
  }
}
