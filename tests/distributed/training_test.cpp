// Models that are spread over the ranks, against the same ones in one process.
#include <unistd.h>

#include <filesystem>

#include "tests/distributed/same_everywhere.hpp"

namespace weft::distributed {
namespace {

using Training = SameEverywhere;

nn::Sequential make_classifier() { return nn::Sequential(nn::Linear(6, 16), nn::Tanh(), nn::Linear(16, 3)); }

Tensor own_piece(const Tensor& whole, int64_t dim) { return whole.tensor_split(world_size(), dim)[rank()]; }

TEST_F(Training, DataParallelFollowsOneProcess) {
  const Tensor x = randn({8, 24, 6});
  const Tensor labels = randint(3, {8, 24});
  nn::Sequential alone = make_classifier();
  manual_seed(100 + rank());
  nn::Sequential together = make_classifier();
  if (const NoGradGuard no_grad; rank() == 0) {
    for (size_t i = 0; i < 4; ++i) together->parameters()[i].copy_(alone->parameters()[i]);
  }
  const DataParallel parallel(*together);
  optim::Adam alone_optimizer(alone->parameters(), 0.01);
  optim::Adam optimizer(together->parameters(), 0.01);
  for (int64_t step = 0; step < x.size(0); ++step) {
    alone_optimizer.zero_grad();
    const Tensor wanted = cross_entropy_loss(alone(x[step]), labels[step]);
    wanted.backward();
    alone_optimizer.step();

    optimizer.zero_grad();
    const Tensor loss = cross_entropy_loss(together(own_piece(x[step], 0)), own_piece(labels[step], 0));
    if (rank() == 0) loss.item<float>();
    loss.backward();
    parallel.average_gradients();
    optimizer.step();
    EXPECT_TRUE(are_close(all_reduce(loss.detach(), Reduce::mean), wanted));
    for (size_t i = 0; i < 4; ++i)
      EXPECT_TRUE(are_close(together->parameters()[i].grad(), alone->parameters()[i].grad(), 1e-4));
  }
}

TEST_F(Training, AParameterThatSomeRanksLeaveOutCountsAsZeros) {
  const Tensors parameters{ones({2}, requires_grad()), ones({3}, requires_grad()),
                           ones({1}, requires_grad().dtype(kFloat64))};
  const DataParallel parallel(parameters);
  if (rank() == 0) parameters[0].sum().backward();
  parameters[2].sum().backward();
  parallel.average_gradients();
  EXPECT_TRUE(are_close(parameters[0].grad(), full({2}, 1.0 / world_size())));
  EXPECT_FALSE(parameters[1].grad().defined());
  EXPECT_EQ(parameters[2].grad().item<double>(), 1);
}

TEST_F(Training, AShardedConvolutionFollowsOneProcess) {
  const Tensor images = randn({2, 3, 19, 6}).requires_grad_();
  const Tensors filters{(randn({4, 3, 3, 3}) / 4).requires_grad_(), (randn({2, 4, 5, 5}) / 8).requires_grad_()};
  const Tensor wanted = conv2d(conv2d(images, filters[0], {}, 1, 1).tanh(), filters[1], {}, 1, 2).square().sum();
  const Tensors gradients = autograd::grad({wanted}, {filters[0], filters[1], images});

  const Tensor slab = own_piece(images.detach(), 2).clone().requires_grad_();
  const Tensor hidden = conv2d(halo_exchange(slab, 2, 1), filters[0], {}, 1, {0, 1}).tanh();
  const Tensor loss = conv2d(halo_exchange(hidden, 2, 2), filters[1], {}, 1, {0, 2}).square().sum();
  loss.backward();
  EXPECT_TRUE(are_close(all_reduce(loss.detach()), wanted));
  for (size_t i = 0; i < 2; ++i) EXPECT_TRUE(are_close(all_reduce(filters[i].grad()), gradients[i]));
  EXPECT_TRUE(are_close(all_gather(slab.grad(), 2), gradients[2]));
}

// Each rank has one expert, and some of the tokens. With few tokens, some experts get none.
TEST_F(Training, ExpertsOnTheirOwnRanksFollowOneProcess) {
  constexpr int64_t kWidth = 5;
  const Tensor router = randn({kWidth, world_size()}, kFloat64).requires_grad_();
  const Tensors experts = for_each_rank({kWidth, kWidth});
  const auto weighted_loss = [](const Tensor& answers, const Tensor& odds) {
    return (answers * odds.amax(1, true)).square().sum();
  };
  for (const int64_t count : {23, 23, 23, 2}) {
    const Tensor tokens = randn({count, kWidth}, kFloat64).requires_grad_();
    const Tensor all_odds = tokens.mm(router).softmax(1);
    const Tensor chosen = stack(experts).index_select(0, all_odds.argmax(1));
    const Tensor wanted = weighted_loss(tokens.unsqueeze(1).bmm(chosen).squeeze(1).tanh(), all_odds);
    const Tensors expected = autograd::grad({wanted}, {router, experts[rank()], tokens});

    const Tensor own = own_piece(tokens, 0);
    const Tensor odds = own.mm(router).softmax(1);
    const Tensor order = odds.argmax(1).argsort();
    const Received load = all_to_all(own.index_select(0, order), bincount(odds.argmax(1), {}, world_size()));
    const Tensor answers = all_to_all(load.rows.mm(experts[rank()]).tanh(), load.counts).rows;
    const Tensor loss = weighted_loss(answers.index_select(0, order.argsort()), odds);
    const Tensors gradients = autograd::grad({loss}, {router, experts[rank()], tokens});
    EXPECT_TRUE(are_close(all_reduce(loss.detach()), wanted, 1e-12));
    EXPECT_TRUE(are_close(all_reduce(gradients[0]), expected[0], 1e-12));
    EXPECT_TRUE(are_close(gradients[1], expected[1], 1e-12));
    EXPECT_TRUE(are_close(all_reduce(gradients[2]), expected[2], 1e-12));
  }
}

Tensor all_batches(Sampler& sampler) {
  std::vector<int64_t> own;
  while (const auto batch = sampler.next(2)) own.insert(own.end(), batch->begin(), batch->end());
  return all_gather(tensor(own).unsqueeze(1), std::vector<int64_t>(world_size(), 1), 1).flatten();
}

struct SharedFile {
  SharedFile() = default;
  SharedFile(const SharedFile&) = delete;
  SharedFile& operator=(const SharedFile&) = delete;
  ~SharedFile() {
    on_rank_zero([&] { std::filesystem::remove(path); });
  }

  std::string path = std::filesystem::temp_directory_path() /
                     str("weft-distributed-", broadcast(tensor(int64_t{getpid()})).item<int64_t>());
};

TEST_F(Training, TheSamplerDealsEveryExampleAndResumes) {
  Sampler sampler(13, /*seed=*/5);
  const Tensor first = all_batches(sampler);
  EXPECT_TRUE(std::get<0>(first.slice(0, 0, 13).sort()).equal(arange(13)));
  EXPECT_TRUE(first.slice(0, 13).equal(first.slice(0, 0, first.size(0) - 13)));
  sampler.reset();
  EXPECT_FALSE(all_batches(sampler).equal(first));

  const SharedFile file;
  const std::string& path = file.path;
  sampler.reset();
  sampler.next(2);
  distributed::save(sampler, path);
  Sampler resumed(13, /*seed=*/5);
  load(resumed, path);
  EXPECT_TRUE(all_batches(resumed).equal(all_batches(sampler)));
}

struct Indices : data::datasets::BatchDataset<Indices, size_t> {
  size_t get_batch(ArrayRef<size_t> indices) override { return indices.front(); }
  optional<size_t> size() const override { return 40; }
};

// The indices that three epochs give from step `stop` on. The run is saved there, or else resumed from there.
std::vector<size_t> indices_from(int stop, bool resumes, const std::string& path) {
  Sampler sampler(40);
  const auto loader = data::make_data_loader(Indices(), sampler, data::DataLoaderOptions(1).workers(2));
  int64_t epoch = 0;
  int64_t step = 0;
  Checkpoint run;
  run.add("sampler", sampler).add("epoch", epoch).add("step", step);
  if (resumes) load(run, path);
  std::vector<size_t> indices;
  for (; epoch < 3; ++epoch) {
    for (const size_t index : *loader) {
      if (step >= stop) indices.push_back(index);
      if (++step == stop) distributed::save(run, path);
    }
  }
  return indices;
}

TEST_F(Training, ALoaderResumesFromItsSamplerBetweenAnyTwoBatches) {
  const SharedFile file;
  const int per_epoch = 40 / world_size();
  for (const int stop : {3, per_epoch, per_epoch + 1}) {
    const std::vector<size_t> unbroken = indices_from(stop, false, file.path);
    EXPECT_EQ(indices_from(stop, true, file.path), unbroken);
  }
}

TEST_F(Training, APassThatWasLeftEarlyIsNotResumed) {
  const SharedFile file;
  const auto unbroken = data::make_data_loader<Sampler>(Indices(), 1);
  const auto resumed = data::make_data_loader<Sampler>(Indices(), 1);
  EXPECT_LT(*unbroken->begin(), 40);
  distributed::save(unbroken->sampler(), file.path);
  load(resumed->sampler(), file.path);
  EXPECT_EQ(std::vector(resumed->begin(), resumed->end()), std::vector(unbroken->begin(), unbroken->end()));
}

TEST_F(Training, EachRankLoadsItsOwnBuffers) {
  const SharedFile file;
  const auto model = std::make_shared<nn::Module>();
  const Tensor queue = model->register_buffer("queue", full({2}, rank() + 0.5));
  distributed::save(model, file.path);
  queue.zero_();
  load(model, file.path);
  EXPECT_EQ(queue[0].item<double>(), rank() + 0.5);
}

TEST_F(Training, EachRankLoadsItsOwnExpertAndRandomStream) {
  const SharedFile file;
  nn::Linear shared(2, 2);
  manual_seed(100 + rank());
  nn::Sequential expert(nn::Linear(2, 2), nn::BatchNorm1d(2));
  optim::Adam optimizer(expert->parameters());
  if (rank() % 2 == 0) expert->forward(randn({3, 2})).square().sum().backward();
  optimizer.step();
  Checkpoint run;
  run.add("shared", shared).add("expert", expert).add("optimizer", optimizer).add_random_state();
  const auto state = [&] {
    return cat({nn::utils::parameters_to_vector(expert->parameters()), expert->buffers()[0], randn({2})});
  };
  distributed::save(run, file.path);
  const Tensor expected = state();
  const size_t states = optimizer.state().size();
  expert->forward(randn({3, 2})).square().sum().backward();
  optimizer.step();
  load(run, file.path);
  EXPECT_TRUE(state().equal(expected));
  EXPECT_EQ(optimizer.state().size(), states);
}

TEST_F(Training, ReplicasThatDifferOnlyInTheirBuffersGiveAPlainFile) {
  const SharedFile file;
  nn::BatchNorm1d norm(2);
  norm(randn({3, 2}) + rank());
  distributed::save(norm, file.path);
  std::ostringstream plain;
  weft::save(norm, plain);
  EXPECT_EQ(std::filesystem::file_size(file.path), plain.str().size());
}

}  // namespace
}  // namespace weft::distributed
