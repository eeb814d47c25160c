// Saving and loading modules, optimizers and whole runs.
#include <sys/resource.h>

#include <csignal>

#include "tests/nn/idx_files.hpp"
#include "tests/nn/values.hpp"

namespace weft::test {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;

nn::Sequential make_model(int64_t width = 4) {
  return nn::Sequential(nn::Linear(3, width), nn::BatchNorm1d(width), nn::Dropout(0.25), nn::Linear(width, 1));
}

Values contents_of(const nn::Sequential& model) {
  Values all;
  for (const auto& tensors : {model->parameters(), model->buffers()}) {
    for (const Tensor& tensor : tensors) std::ranges::copy(values_of(tensor), std::back_inserter(all));
  }
  return all;
}

std::vector<std::string> names_in(const std::string& path) {
  OrderedDict<std::string, Tensor> tensors;
  load(tensors, path);
  return tensors.keys();
}

class Checkpoints : public testing::Test {
 protected:
  std::vector<std::string> files() const {
    std::vector<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(folder.path()))
      names.push_back(entry.path().filename());
    return names;
  }

  TemporaryFolder folder;
  std::string path = folder.path() + "/model.pt";
};

TEST_F(Checkpoints, ALoadedTensorRequiresGradIfTheSavedOneDid) {
  save(std::vector{ones({2}, requires_grad()), ones({2})}, path);
  std::vector<Tensor> loaded;
  load(loaded, path);
  EXPECT_FALSE(loaded[1].requires_grad());
  (loaded[0] * 3).sum().backward();
  EXPECT_THAT(values_of(loaded[0].grad()), ElementsAre(3, 3));

  save(loaded[0], path);
  Tensor fresh;
  Tensor frozen = zeros({2});
  load(fresh, path);
  load(frozen, path);
  EXPECT_TRUE(fresh.requires_grad() && fresh.is_leaf());
  EXPECT_FALSE(frozen.requires_grad());
}

struct WithOwnLoad : nn::Module {
  explicit WithOwnLoad(double value)
      : weight(register_parameter("weight", full({1}, value))), extra(full({1}, value)) {}

  void save(serialize::OutputArchive& archive) const override {
    Module::save(archive);
    archive.write("extra", extra);
  }
  void load(serialize::InputArchive& archive) override {
    Module::load(archive);
    archive.read("extra", extra);
    archive.put_back_on_failure(doubled);
    doubled = 2 * weight.item<double>();
  }

  Tensor weight;
  Tensor extra;
  double doubled = 0;
};

TEST_F(Checkpoints, AModulesOwnLoadSeesTheNewWeightsAndIsUndoneOnFailure) {
  const auto saved = std::make_shared<WithOwnLoad>(5);
  auto loaded = std::make_shared<WithOwnLoad>(1);
  save(saved, path);
  load(loaded, path);
  EXPECT_EQ(loaded->doubled, 10);

  const auto other = std::make_shared<WithOwnLoad>(7);
  other->register_buffer("stray", ones({1}));
  save(other, path);
  EXPECT_THROW(load(loaded, path), Error);
  EXPECT_EQ(loaded->weight.item<double>(), 5);
  EXPECT_EQ(loaded->extra.item<double>(), 5);
  EXPECT_EQ(loaded->doubled, 10);
}

TEST_F(Checkpoints, ASamplerDrawsNothingUntilItsFirstEpoch) {
  const RandomState before = get_rng_state();
  data::samplers::RandomSampler sampler(10);
  save(sampler, path);
  data::samplers::RandomSampler loaded(10);
  load(loaded, path);
  EXPECT_EQ(get_rng_state().position, before.position);
  const std::vector<size_t> order = sampler.next(10).value();
  EXPECT_THAT(order, UnorderedElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8, 9));
  EXPECT_EQ(loaded.next(10), order);
}

TEST_F(Checkpoints, OneInAStreamLoadsManyTimesAndSeveralLoadInTurn) {
  std::stringstream stream;
  save(full({1}, 1), stream);
  Tensor loaded;
  for (int time = 0; time < 2; ++time) {
    load(loaded, stream);
    EXPECT_EQ(loaded.item<int>(), 1);
  }
  for (const int number : {2, 3}) save(full({1}, number), stream);
  for (const int number : {2, 3}) {
    load(loaded, stream);
    EXPECT_EQ(loaded.item<int>(), number);
  }
  EXPECT_THAT([&] { load(loaded, stream); }, fails_with("have been read"));
}

TEST_F(Checkpoints, AModuleLoadsInPlaceUnderPyTorchsNames) {
  nn::Sequential saved = make_model();
  saved(randn({5, 3}));
  save(saved, path);
  EXPECT_THAT(names_in(path), UnorderedElementsAre("0.weight", "0.bias", "1.weight", "1.bias", "1.running_mean",
                                                   "1.running_var", "1.num_batches_tracked", "3.weight", "3.bias"));
  nn::Sequential loaded = make_model();
  loaded->to(kFloat64);
  const Tensor held = loaded->parameters()[0];
  load(loaded, path);
  EXPECT_EQ(contents_of(loaded), contents_of(saved));
  EXPECT_TRUE(held.requires_grad() && held.is_leaf() && held.equal(saved->parameters()[0].to(kFloat64)));
}

TEST_F(Checkpoints, AFileThatDoesNotFitListsWhyAndChangesNothing) {
  save(nn::Sequential({{"0", nn::Linear(3, 4)}, {"1", nn::LayerNorm(std::vector<int64_t>{5})}, {"spare", nn::PReLU()}}),
       path);
  nn::Sequential model = make_model();
  const Values before = contents_of(model);
  EXPECT_THAT([&] { load(model, path); }, fails_with(path, "missing: 1.running_mean", "3.bias", "extra: spare.weight",
                                                     "misshapen: 1.weight is [5] but must be [4]"));
  EXPECT_EQ(contents_of(model), before);
}

TEST_F(Checkpoints, ATiedParameterNeedsOnlyOneOfItsNames) {
  save(OrderedDict<std::string, Tensor>{{"second", doubles({7})}}, path);
  nn::Module module;
  const Tensor tied = module.register_parameter("first", doubles({0}));
  module.register_parameter("second", tied);
  load(module, path);
  EXPECT_THAT(values_of(tied), near({7}));
}

TEST_F(Checkpoints, AnArchiveHoldsValuesBesideAModule) {
  const nn::Sequential saved = make_model();
  serialize::OutputArchive out;
  saved->save(out);
  out.write("epoch", IValue(3));
  out.write("note", IValue("a \"quoted\" é"));
  out.save_to(path);
  serialize::InputArchive in;
  in.load_from(path);
  nn::Sequential loaded = make_model();
  loaded->load(in);
  EXPECT_EQ(contents_of(loaded), contents_of(saved));
  EXPECT_THAT(in.keys(), ElementsAre("0", "1", "3", "epoch", "note"));
  IValue value;
  in.read("epoch", value);
  EXPECT_EQ(value.toInt(), 3);
  in.read("note", value);
  EXPECT_EQ(value.toStringRef(), "a \"quoted\" é");
  EXPECT_FALSE(in.try_read("absent", value));
}

// A model, and all that its training depends on.
template <class Optimizer>
struct ResumableTraining {
  template <class Options>
  explicit ResumableTraining(const Options& options) : optimizer(model->parameters(), options) {
    checkpoint.add("model", model).add("optimizer", optimizer).add("schedule", schedule).add("step", step);
    checkpoint.add_random_state();
  }

  void run_until(int64_t last_step) {
    for (; step < last_step; ++step) {
      const Tensor x = randn({8, 3});
      optimizer.step([&] {
        optimizer.zero_grad();
        Tensor loss = mse_loss(model(x), x.sum(1, true));
        loss.backward();
        return loss;
      });
      schedule.step();
    }
  }

  std::string saved() const {
    std::ostringstream stream;
    save(checkpoint, stream);
    return stream.str();
  }

  nn::Sequential model = make_model();
  Optimizer optimizer;
  optim::StepLR schedule{optimizer, 2, 0.5};
  int64_t step = 0;
  Checkpoint checkpoint;
};

template <class Optimizer, class Options>
void expect_resumes(const Options& options) {
  SCOPED_TRACE(typeid(Optimizer).name());
  ResumableTraining<Optimizer> unbroken(options);
  unbroken.run_until(3);
  const std::string file = unbroken.saved();
  unbroken.run_until(6);

  ResumableTraining<Optimizer> resumed(Options(1e-5));
  resumed.run_until(1);
  load(resumed.checkpoint, file.data(), file.size());
  EXPECT_EQ(resumed.saved(), file);
  resumed.run_until(6);
  EXPECT_THAT(contents_of(resumed.model), near(contents_of(unbroken.model), 1e-5));
}

TEST_F(Checkpoints, ARunResumesExactlyWithEachOptimizer) {
  manual_seed(1);
  expect_resumes<optim::SGD>(optim::SGDOptions(0.1).momentum(0.9).dampening(0.5));
  expect_resumes<optim::Adam>(optim::AdamOptions(0.1).betas({0.5, 0.7}).amsgrad(true).eps(1e-3));
  expect_resumes<optim::AdamW>(optim::AdamWOptions(0.1).eps(1e-3));
  expect_resumes<optim::RMSprop>(optim::RMSpropOptions(0.01).momentum(0.5).centered(true).eps(1e-3));
  expect_resumes<optim::Adagrad>(optim::AdagradOptions(0.1).lr_decay(0.5).eps(1e-3));
  expect_resumes<optim::LBFGS>(optim::LBFGSOptions(0.1).max_iter(2).max_eval(9).line_search_fn("strong_wolfe"));
}

TEST_F(Checkpoints, OnePartThatDoesNotFitLeavesTheOthersAlone) {
  ResumableTraining<optim::Adam> adam(optim::AdamOptions(0.1));
  adam.run_until(2);
  save(adam.checkpoint, path);
  ResumableTraining<optim::SGD> sgd(optim::SGDOptions(0.1).momentum(0.5));
  sgd.run_until(1);
  const std::string before = sgd.saved();
  EXPECT_THAT([&] { load(sgd.checkpoint, path); },
              fails_with("missing: optimizer.param_groups.0.momentum", "optimizer.state.0.exp_avg"));
  EXPECT_EQ(sgd.saved(), before);

  save(adam.optimizer, path);
  optim::Adam wider(make_model(9)->parameters());
  EXPECT_THAT([&] { load(wider, path); }, fails_with("state.0.exp_avg is [4, 3] but must be [9, 3]"));
  EXPECT_TRUE(wider.state().empty());
}

// The file was written by the first release of the format, and must load in every later one.
TEST_F(Checkpoints, AFileOfVersion1Loads) {
  nn::Linear model(2, 1);
  optim::Adam optimizer(model->parameters());
  int64_t step = 0;
  Checkpoint checkpoint;
  checkpoint.add("model", model).add("optimizer", optimizer).add("step", step).add_random_state();
  load(checkpoint, TESTS_FOLDER "/nn/version_1.safetensors");
  EXPECT_THAT(values_of(model->weight), near({0.75, -2.25}, 1e-6));
  EXPECT_EQ(step, 1);
  EXPECT_EQ(get_rng_state().position, 12345);
  EXPECT_EQ(optimizer.param_groups()[0].options().get_lr(), 0.25);
  const auto& state = static_cast<optim::AdamParamState&>(*optimizer.state().at(model->weight.impl().get()));
  EXPECT_EQ(state.step(), 1);
  EXPECT_THAT(values_of(state.exp_avg()), near({0.3, 0.4}, 1e-6));
}

// Version 1 files from a GPU count cancelled steps in "step", and have the true count beside it.
TEST_F(Checkpoints, CountsThatWereKeptOnAGpuLoad) {
  const Tensor weight = zeros({2}, requires_grad());
  weight.mutable_grad() = ones({2});
  const auto load_with = [&](optim::Optimizer& optimizer, const char* name, double count) {
    for (int step = 0; step < 3; ++step) optimizer.step();
    serialize::OutputArchive archive;
    optimizer.save(archive);
    archive.write(str("state.0.", name), IValue(count));
    archive.save_to(path);
    load(optimizer, path);
  };
  optim::Adam adam({weight});
  load_with(adam, "device_step", 2);
  EXPECT_EQ(static_cast<optim::AdamParamState&>(*adam.state().begin()->second).step(), 2);
  for (const int has_started : {0, 1}) {
    optim::SGD sgd({weight}, optim::SGDOptions(1).momentum(0.9).dampening(0.5));
    load_with(sgd, "has_started", has_started);
    EXPECT_EQ(sgd.state().size(), has_started);
  }
}

// While it lasts, a write past 4 KiB fails as it would on a full disk, or else kills the process.
class SmallDisk {
 public:
  explicit SmallDisk(sighandler_t on_overflow) : handler_(std::signal(SIGXFSZ, on_overflow)) {
    getrlimit(RLIMIT_FSIZE, &limit_);
    const rlimit small{.rlim_cur = 4096, .rlim_max = limit_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
  }
  ~SmallDisk() {
    setrlimit(RLIMIT_FSIZE, &limit_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  sighandler_t handler_;
  rlimit limit_{};
};

TEST_F(Checkpoints, AFullDiskAKillOrAnErrorLeavesTheOldFileWhole) {
  save(doubles({1, 2}), path);
  const Tensor large = doubles(Values(1000));
  {
    const SmallDisk disk(SIG_IGN);
    EXPECT_THAT([&] { save(large, path); }, fails_with(path, "cannot write"));
  }
  EXPECT_THAT([&] { save(large.index_select(0, tensor({1000})), path); }, fails_with("out of range"));
  EXPECT_THAT(files(), ElementsAre("model.pt"));
  const auto die_while_saving = [&] {
    const SmallDisk disk([](int) { std::raise(SIGKILL); });
    save(large, path);
  };
  EXPECT_EXIT(die_while_saving(), testing::KilledBySignal(SIGKILL), "");
  Tensor loaded;
  load(loaded, path);
  EXPECT_THAT(values_of(loaded), near({1, 2}));
}

TEST_F(Checkpoints, SavingKeepsALinkAndTheFilesPermissions) {
  namespace fs = std::filesystem;
  save(doubles({1}), path);
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
  const std::string link = folder.path() + "/latest";
  fs::create_symlink("model.pt", link);
  save(std::vector{doubles({2}), doubles({3})}, link);
  EXPECT_TRUE(fs::is_symlink(link));
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  std::vector<Tensor> loaded;
  load(loaded, path);
  EXPECT_THAT(values_of(cat(loaded)), near({2, 3}));
  EXPECT_THAT([&] { save(loaded, folder.path() + "/absent/file"); }, fails_with("absent/file", "No such file"));
}

}  // namespace
}  // namespace weft::test
