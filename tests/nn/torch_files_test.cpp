// Files that PyTorch, libtorch and NumPy wrote, models' folders, and DLPack. tests/files has the programs that made
// them.
#include "tests/nn/idx_files.hpp"
#include "tests/nn/values.hpp"
#include "weft/dlpack.hpp"

namespace weft::test {
namespace {

using testing::ElementsAre;
using NamedTensors = OrderedDict<std::string, Tensor>;

std::string given_file(const char* name) { return str(TESTS_FOLDER "/files/", name); }

std::vector<char> bytes_of(const char* name) {
  std::ifstream file(given_file(name), std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

class SavedRun : public testing::Test {
 protected:
  SavedRun() { model->to(kFloat64); }

  // Three more steps give what the library that saved the run got.
  void expect_to_follow(optim::Optimizer& optimizer, const char* later) {
    const Tensor batch = arange(8, kFloat64).view({4, 2}).sin();
    for (int step = 0; step < 3; ++step) {
      optimizer.zero_grad();
      (model(batch) - batch.narrow(1, 0, 1)).square().mean().backward();
      optimizer.step();
    }
    Tensor expected;
    load(expected, given_file(later));
    EXPECT_THAT(values_of(model(batch)), near(values_of(expected), 1e-9));
  }

  nn::Sequential model{nn::Linear(2, 3), nn::BatchNorm1d(3), nn::Linear(3, 1)};
};

TEST_F(SavedRun, OfLibtorchResumes) {
  optim::Adam optimizer(model->parameters());
  load(model, given_file("libtorch_model.pt"));
  load(optimizer, given_file("libtorch_adam.pt"));
  expect_to_follow(optimizer, "libtorch_later.pt");
}

TEST_F(SavedRun, OfPythonResumes) {
  optim::AdamW optimizer(model->parameters());
  int64_t epoch = 0;
  Checkpoint run;
  load(run.add("model", model).add("optimizer", optimizer).add("epoch", epoch), given_file("python_run.pt"));
  EXPECT_EQ(epoch, 3);
  expect_to_follow(optimizer, "python_later.pt");
}

TEST_F(SavedRun, LoadsThePartThatMatches) {
  nn::Sequential other(nn::Linear(2, 3), nn::PReLU());
  EXPECT_THAT([&] { load_matching(other, given_file("python_run.pt"), "model"); }, fails_with("model.1.weight is [3]"));
  other = nn::Sequential({{"0", nn::Linear(2, 3)}, {"head", nn::PReLU()}});
  const auto [missing, extra] = load_matching(other, given_file("python_run.pt"), "model.");
  EXPECT_THAT(missing, ElementsAre("model.head.weight"));
  EXPECT_EQ(extra.size(), 7);
  load_matching(model, given_file("python_run.pt"), "model");
  EXPECT_TRUE(other->parameters()[0].equal(model->parameters()[0].to(kFloat32)));
}

void expect_plain_values(const GenericDict& plain) {
  EXPECT_TRUE(plain.at(7).isNone());
  EXPECT_EQ(plain.at("text").toStringRef(), "naïve");
  EXPECT_EQ(plain.at("large").toInt(), -(int64_t{1} << 40));
  EXPECT_EQ(plain.at("size").toTupleRef().elements()[1].toInt(), 4);
}

TEST(Pickles, HoldViewsNarrowDtypesAndPlainValues) {
  const IValue loaded = pickle_load(bytes_of("values.pt"));
  for (const IValue& root : {loaded, pickle_load(pickle_save(loaded))}) {
    const GenericDict values = root.toGenericDict();
    const std::vector<Tensor> views = values.at("views").toTensorVector();
    EXPECT_TRUE(views[0].equal(arange(12.0).view({3, 4}).t()));
    EXPECT_THAT(values_of(views[1]), ElementsAre(4, 6, 8, 10));
    EXPECT_THAT(values_of(views[2]), ElementsAre(0, 1, 2, 3, 0, 1, 2, 3));
    EXPECT_TRUE(values.at("parameter").toTensor().requires_grad());
    const std::vector<IValue> narrow = values.at("narrow").toTupleRef().elements();
    EXPECT_TRUE(narrow[0].toTensor().equal(tensor({1.5}, kBFloat16)));
    EXPECT_EQ(narrow[1].toTensor().item<int>(), 65535);
    EXPECT_EQ(values.at("float8").toTensor().item<float>(), -0.75);
    expect_plain_values(values.at("plain").toGenericDict());
  }
  expect_plain_values(pickle_load(bytes_of("protocol_4.pt")).toGenericDict());
}

TEST(Pickles, LegacyFilesAndNpzLoadByName) {
  NamedTensors tensors;
  load(tensors, given_file("legacy.pt"));
  EXPECT_THAT(values_of(tensors["x"]), ElementsAre(4, 5, 6, 7));
  EXPECT_EQ(tensors["n.1"].item<double>(), 0.5);
  load(tensors, given_file("arrays.npz"));
  EXPECT_TRUE(tensors["weight"].equal(eye(2)) && tensors["count"].equal(tensor({3}, kUInt64)));
}

TEST(PythonCheckpoint, MayHoldSchedulersNotesAndFlags) {
  const GenericDict notes = pickle_load(bytes_of("notes.pt")).toGenericDict();
  const IValue key = notes.find("flags")->key();
  EXPECT_TRUE(key == "flags" && std::string("flags") == key && key != 60 && key != std::string("flag"));
  EXPECT_EQ(notes.at("milestones").toGenericDict().at(60).toInt(), 1);
  EXPECT_TRUE(notes.at("flags").toGenericDict().at("training").toBool());
  EXPECT_THAT(notes.at("history").toGenericDict().at("loss").toDoubleVector(), ElementsAre(2));
  EXPECT_THAT(notes.at("seen").toIntVector(), ElementsAre(4));
  optim::SGD optimizer({zeros({3, 4})}, 1);
  EXPECT_TRUE(load_matching(optimizer, given_file("notes.pt"), "optimizer").extra.empty());
  EXPECT_EQ(optimizer.param_groups()[0].options().get_lr(), 0.25);
  EXPECT_THAT([&] { load_matching(optimizer, given_file("notes.pt"), "solver"); }, fails_with("no name begins with"));
}

TEST_F(SavedRun, AdamRefusesTheStateOfDecoupledWeightDecay) {
  optim::Adam optimizer(model->parameters());
  int64_t epoch = 0;
  Checkpoint run;
  run.add("model", model).add("optimizer", optimizer).add("epoch", epoch);
  EXPECT_THAT([&] { load(run, given_file("python_run.pt")); }, fails_with("decoupled_weight_decay"));
}

TEST(Pickles, NameWhatTheyWillNotBuild) {
  EXPECT_THAT([] { pickle_load(bytes_of("foreign_object.pt")); }, fails_with("fractions.Fraction"));
  const auto loading = [](const std::string& pickle) {
    const std::vector<char> start = bytes_of("legacy.pt");
    const std::string file = std::string(start.data(), 15) + "N.N." + pickle + ".].";
    return [bytes = std::vector<char>(file.begin(), file.end())] { pickle_load(bytes); };
  };
  EXPECT_THAT(loading("cos\nsystem\n)R"), fails_with("os.system"));
  EXPECT_THAT(loading("]q\1h\1a"), fails_with("contains itself"));
  std::string doubling = "N";
  for (int level = 0; level < 60; ++level) doubling += "q\1h\1\x86";
  EXPECT_THAT(loading(doubling), fails_with("too often"));
  std::string repeated = "](U\1xq\1";
  for (int copy = 0; copy < 1000; ++copy) repeated += "h\1";
  EXPECT_NO_THROW(loading(repeated + 'e')());
}

TEST(Pickles, AChangedByteOfATensorIsNoticed) {
  std::vector<char> bytes = pickle_save(full({9}, 'x', kUInt8));
  bytes[std::string_view(bytes.data(), bytes.size()).find("xxxxxxxxx")] = 'y';
  EXPECT_THAT([&] { pickle_load(bytes); }, fails_with("is damaged"));
}

TEST(ModelFolder, ShardsAreMappedAndNeverWritten) {
  const TemporaryFolder folder;
  const nn::Linear saved(512, 512);
  save(NamedTensors{{"weight", saved->weight}}, folder.path() + "/one.safetensors");
  save(NamedTensors{{"bias", saved->bias}}, folder.path() + "/two.safetensors");
  const auto write_index = [&](const char* file) {
    folder.write("model.safetensors.index.json",
                 str(R"({"weight_map": {"weight": "one.safetensors", "bias": ")", file, "\"}}"));
  };
  nn::Linear model(512, 512);
  eval(model->parameters());
  write_index("two.safetensors");
  for (int round = 0; round < 2; ++round) {
    reset_stats();
    load(model, folder.path());
    EXPECT_LT(stats().peak_bytes, 4096);
    EXPECT_TRUE(model->weight.equal(saved->weight));
    eval({model->weight.detach().mul_(2)});
  }
  write_index("three.safetensors");
  EXPECT_THAT([&] { load(model, folder.path()); }, fails_with("three.safetensors", "cannot open"));
  write_index("../two.safetensors");
  EXPECT_THAT([&] { load(model, folder.path()); }, fails_with("not in the index's folder"));
}

TEST(DLPack, SharesMemoryBothWays) {
  const Tensor source = arange(6, kInt16).view({2, 3}).t();
  DLManagedTensor* const managed = toDLPack(source);
  EXPECT_EQ(managed->dl_tensor.dtype.bits, 16);
  managed->dl_tensor.dtype.lanes = 2;
  EXPECT_THAT([&] { fromDLPack(managed); }, fails_with("2 lanes"));
  managed->dl_tensor.dtype.lanes = 1;
  const Tensor shared = fromDLPack(managed);
  EXPECT_EQ(shared.strides(), source.strides());
  shared[1].fill_(9);
  EXPECT_THAT(values_of(source), ElementsAre(0, 3, 9, 9, 2, 5));
}

TEST(Pickles, KeepUnsignedDtypes) {
  const Tensor loaded = pickle_load(pickle_save(full({3}, 50256, kUInt16))).toTensor();
  EXPECT_EQ(loaded.dtype(), kUInt16);
  EXPECT_THAT(values_of(loaded), ElementsAre(50256, 50256, 50256));
}

}  // namespace
}  // namespace weft::test
