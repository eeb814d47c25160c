// The fine-tuning examples, on tiny models with random weights that these tests make.
#include <gmock/gmock.h>

#include <set>

#include "examples/finetune/generate.hpp"
#include "examples/finetune/tokenizer.hpp"
#include "tests/examples/run.hpp"
#include "tests/nn/idx_files.hpp"

namespace weft::test {
namespace {

using finetune::Json;
using testing::ElementsAre;
using testing::HasSubstr;

// "Ġ" is a space, "č" and "Ċ" are CR and LF, and "Ã©" is the two bytes of é.
Json byte_level_tokenizer() {
  return Json::parse(R"({
    "added_tokens": [{"id": 21, "content": "<|end|>"}],
    "pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "Digits", "individual_digits": true}, {"type": "ByteLevel"}]},
    "model": {"type": "BPE", "merges": ["w e", "Ġ we", ["Ã", "©"], "1 1", "a a"],
      "vocab": {"w": 0, "a": 1, "r": 2, "p": 3, "n": 4, "d": 5, "e": 6, "f": 7, "t": 8, "Ġ": 9, "Ċ": 10, "č": 11,
                "Ã": 12, "©": 13, "1": 14, "we": 15, "Ġwe": 16, "Ã©": 17, "11": 18, "aa": 19, "s": 20}}})");
}

TEST(Tokenizer, MergesByRankWithinWords) {
  const TemporaryFolder folder;
  const finetune::Tokenizer tokenizer(folder.write("tokenizer.json", byte_level_tokenizer().dump()));
  const std::string text = "we weft\r\né11<|end|>aaa";
  const std::vector<int64_t> ids = tokenizer.encode(text);
  EXPECT_THAT(ids, ElementsAre(15, 16, 7, 8, 11, 10, 17, 14, 14, 21, 19, 1));
  std::string decoded;
  for (const int64_t id : ids) decoded += tokenizer.decode(id);
  EXPECT_EQ(decoded, text);
}

TEST(Tokenizer, MarksSpacesAndFallsBackToBytes) {
  Json json = Json::parse(R"({
    "added_tokens": [{"id": 260, "content": "<s>"}],
    "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": false},
    "post_processor": {"single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {}}], "special_tokens": {"<s>": {"ids": [260]}}},
    "model": {"byte_fallback": true, "merges": [["▁", "a"]], "vocab": {"▁": 256, "a": 257, "▁a": 258, "b": 259}}})");
  for (int byte = 0; byte < 256; ++byte)
    json["model"]["vocab"][str("<0x", "0123456789ABCDEF"[byte / 16], "0123456789ABCDEF"[byte % 16], '>')] = byte;
  const TemporaryFolder folder;
  const finetune::Tokenizer tokenizer(folder.write("tokenizer.json", json.dump()));
  EXPECT_THAT(tokenizer.encode("a bé<s>a"), ElementsAre(258, 256, 259, 0xC3, 0xA9, 260, 257));
  EXPECT_EQ(tokenizer.decode(258) + tokenizer.decode(0xC3) + tokenizer.decode(0xA9), " aé");
  EXPECT_THAT(tokenizer.prefix(), ElementsAre(260));
}

TEST(Sampling, DrawsOnlyAmongTheLikeliest) {
  const Tensor logits = tensor({0.1, 0.4, 0.3, 0.2}).log();
  const auto drawn = [&](const finetune::Sampling& sampling) {
    manual_seed(1);
    std::set<int64_t> ids;
    for (int i = 0; i < 200; ++i) ids.insert(finetune::sample(logits, sampling).item<int64_t>());
    return ids;
  };
  EXPECT_THAT(drawn({.temperature = 1, .top_k = 0, .top_p = 1}), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(drawn({.temperature = 1, .top_k = 3, .top_p = 1}), ElementsAre(1, 2, 3));
  EXPECT_THAT(drawn({.temperature = 1, .top_k = 9, .top_p = 0.6}), ElementsAre(1, 2));
  EXPECT_THAT(drawn({.temperature = 1, .top_k = 0, .top_p = 0}), ElementsAre(1));
  EXPECT_THAT(drawn({.temperature = 0, .top_k = 0, .top_p = 1}), ElementsAre(1));
}

class Finetune : public testing::TestWithParam<std::string> {
 protected:
  static constexpr int64_t kWords = 22, kWidth = 16;

  Finetune() {
    std::string lines;
    for (int i = 0; i < 40; ++i) lines += "warp and weft\n";
    text = source.write("text", lines);
    source.write("tokenizer.json", byte_level_tokenizer().dump());
    manual_seed(1);
    OrderedDict<std::string, Tensor> tensors;
    const auto add = [&](const std::string& name, IntArrayRef shape) {
      tensors.insert(name, shape.size() == 1 && name.ends_with("weight") ? ones(shape) : randn(shape) * 0.3);
    };
    GetParam() == "gpt2" ? write_gpt2(add) : write_llama(add);
    save(tensors, model + "/model.safetensors");
  }

  void write_gpt2(const auto& add) const {
    source.write(
        "config.json",
        R"({"model_type": "gpt2", "n_embd": 16, "n_head": 2, "n_layer": 1, "n_positions": 32, "vocab_size": 22})");
    add("wte.weight", {kWords, kWidth});
    add("wpe.weight", {32, kWidth});
    for (const std::string norm : {"h.0.ln_1", "h.0.ln_2", "ln_f"}) {
      add(norm + ".weight", {kWidth});
      add(norm + ".bias", {kWidth});
    }
    for (const auto& [name, inputs, outputs] : std::vector<std::tuple<std::string, int64_t, int64_t>>{
             {"attn.c_attn", 16, 48}, {"attn.c_proj", 16, 16}, {"mlp.c_fc", 16, 64}, {"mlp.c_proj", 64, 16}}) {
      add("h.0." + name + ".weight", {inputs, outputs});
      add("h.0." + name + ".bias", {outputs});
    }
  }

  void write_llama(const auto& add) const {
    source.write("config.json",
                 R"({"model_type": "llama", "hidden_size": 16, "num_attention_heads": 4, "num_key_value_heads": 2,
        "num_hidden_layers": 1, "intermediate_size": 24, "max_position_embeddings": 32, "vocab_size": 22, "rope_scaling": null})");
    add("model.embed_tokens.weight", {kWords, kWidth});
    add("lm_head.weight", {kWords, kWidth});
    for (const std::string norm : {"layers.0.input_layernorm", "layers.0.post_attention_layernorm", "norm"})
      add("model." + norm + ".weight", {kWidth});
    for (const auto& [name, inputs, outputs] :
         std::vector<std::tuple<std::string, int64_t, int64_t>>{{"self_attn.q", 16, 16},
                                                                {"self_attn.k", 16, 8},
                                                                {"self_attn.v", 16, 8},
                                                                {"self_attn.o", 16, 16},
                                                                {"mlp.gate", 16, 24},
                                                                {"mlp.up", 16, 24},
                                                                {"mlp.down", 24, 16}})
      add("model.layers.0." + name + "_proj.weight", {outputs, inputs});
  }

  std::string output(const std::string& name) const { return model + "/" + name; }

  Outcome run(const std::string& name, const std::string& arguments) const {
    return run_example("finetune", str("--text '", text, "' --model '", model, "' --output '", output(name),
                                       "' --length 16 --learning-rate 0.02 --steps 40 ", arguments));
  }

  static double held_out_loss(const Outcome& outcome, const std::string& when) {
    const size_t at = outcome.output.find(when + ": ");
    EXPECT_NE(at, std::string::npos) << outcome.output;
    return at == std::string::npos ? NAN : std::stod(outcome.output.substr(at + when.size() + 1));
  }

  TemporaryFolder source;
  std::string text;
  std::string model = source.path();
};

TEST_P(Finetune, LearnsByEachMethodAndSavesWhatItLearned) {
  for (int i = 0; const char* method : {"--method full", "--base bfloat16", "--base int8"}) {
    SCOPED_TRACE(method);
    const std::string name = str("run", i++);
    const Outcome trained = run(name, str(method, " --temperature 0 --prompt warp"));
    ASSERT_EQ(trained.status, 0) << trained.output;
    EXPECT_LT(held_out_loss(trained, "after"), held_out_loss(trained, "before") / 3);
    EXPECT_THAT(trained.output, HasSubstr("warp and weft\n"));
    const Outcome reloaded = run(name + "again", str("--steps 0 --method full --model '", output(name), "'"));
    EXPECT_NEAR(held_out_loss(reloaded, "before"), held_out_loss(trained, "after"), 2e-4);
  }
}

// The pipe closes after the first reports, and the next one kills the run.
TEST_P(Finetune, ResumesAfterAKillAsIfItHadNotStopped) {
  const std::string flags = "--steps 150 --save-every 1 --learning-rate 0.001 --sample 0";
  run("killed", flags + " | head -n 5");
  const Outcome resumed = run("killed", flags);
  const Outcome unbroken = run("unbroken", flags);
  EXPECT_THAT(resumed.output, HasSubstr("resumed at step"));
  EXPECT_THAT(resumed.output, HasSubstr("step 150  loss"));
  EXPECT_EQ(held_out_loss(resumed, "before"), held_out_loss(unbroken, "before"));
  EXPECT_NEAR(held_out_loss(resumed, "after"), held_out_loss(unbroken, "after"), 1e-3);
  EXPECT_THAT(run("killed", flags + " --rank 2").output, HasSubstr("--rank 8"));
}

TEST_P(Finetune, TheCacheGivesTheLogitsOfTheWholeText) {
  const auto loaded = finetune::load_model(model, {});
  const Tensor ids = randint(kWords, {1, 12});
  finetune::KvCache cache;
  std::vector<Tensor> logits{loaded->forward(ids.slice(1, 0, 5), &cache)};
  for (int64_t at = 5; at < 12; ++at) logits.push_back(loaded->forward(ids.narrow(1, at, 1), &cache));
  EXPECT_TRUE(cat(logits, 1).allclose(loaded->forward(ids), 1e-4, 1e-5));
}

TEST_P(Finetune, NamesWhatIsWrongWithItsInput) {
  const auto error_for_text = [&](const std::string& bytes) {
    return run("out", "--text '" + source.write("other", bytes) + "'").output;
  };
  EXPECT_THAT(error_for_text("caf\xE9 au lait"), HasSubstr("byte 3 is not UTF-8"));
  EXPECT_THAT(error_for_text(std::string("\xFF\xFEw\0e\0", 6)), HasSubstr("UTF-16"));
  EXPECT_THAT(error_for_text("\xEF\xBB\xBFweft"), HasSubstr("has 3 tokens"));
  EXPECT_THAT(run("out", "--length 33").output, HasSubstr("at most 32 tokens"));
  EXPECT_THAT(run("", "").output, HasSubstr("the model's own folder"));
  source.write("tokenizer.json", R"({"normalizer": {"type": "NFKC"}})");
  EXPECT_THAT(run("out", "").output, HasSubstr("NFKC"));
  source.write("config.json", R"({"model_type": "bert"})");
  EXPECT_THAT(run("out", "").output, HasSubstr("type is 'bert'"));
  source.write("config.json", "{");
  EXPECT_THAT(run("out", "").output, HasSubstr("config.json"));
}

INSTANTIATE_TEST_SUITE_P(Families, Finetune, testing::Values("gpt2", "llama"));

// Two stages of one block each, with a head of another size.
OrderedDict<std::string, Tensor> tiny_resnet() {
  OrderedDict<std::string, Tensor> tensors;
  const auto add = [&](const std::string& convolution, const std::string& norm, IntArrayRef shape) {
    tensors.insert(convolution + ".weight", randn(shape) * 0.1);
    for (const char* name : {".weight", ".running_var"}) tensors.insert(norm + name, ones({shape[0]}));
    for (const char* name : {".bias", ".running_mean"}) tensors.insert(norm + name, zeros({shape[0]}));
    tensors.insert(norm + ".num_batches_tracked", tensor(1000));
  };
  add("conv1", "bn1", {8, 3, 7, 7});
  add("layer1.0.conv1", "layer1.0.bn1", {8, 8, 3, 3});
  add("layer1.0.conv2", "layer1.0.bn2", {8, 8, 3, 3});
  add("layer2.0.conv1", "layer2.0.bn1", {16, 8, 3, 3});
  add("layer2.0.conv2", "layer2.0.bn2", {16, 16, 3, 3});
  add("layer2.0.downsample.0", "layer2.0.downsample.1", {16, 8, 1, 1});
  tensors.insert("fc.weight", randn({1000, 16}));
  return tensors;
}

TEST(FinetuneResnet, StartsFromTheGivenWeightsAndLearns) {
  const TemporaryFolder folder;
  const std::string images = std::string(28 * 28, '\0') + std::string(28 * 28, '\xFF');
  for (const std::string set : {"train", "t10k"}) {
    folder.write(set + "-images-idx3-ubyte", idx(kIdxUInt8, {2, 28, 28}, images));
    folder.write(set + "-labels-idx1-ubyte", idx(kIdxUInt8, {2}, "\3\7"));
  }
  const std::string model = folder.path() + "/model.safetensors";
  const auto run = [&] {
    return run_example("fashion_resnet", str("--data '", folder.path(), "' --model '", model, "' --output '", model,
                                             "' --steps 50 --batch-size 16 --side 16 --learning-rate 0.02"));
  };
  manual_seed(1);
  OrderedDict<std::string, Tensor> tensors = tiny_resnet();
  save(tensors, model);
  EXPECT_THAT(run().output, HasSubstr("test accuracy 100.00%"));
  load(tensors, model);
  EXPECT_EQ(tensors["layer2.0.bn2.num_batches_tracked"].item<int64_t>(), 1050);
  EXPECT_EQ(tensors["fc.weight"].size(0), 10);

  tensors.erase("bn1.running_var");
  save(tensors, model);
  EXPECT_THAT(run().output, HasSubstr("has no 'bn1.running_var'"));
  save(ones({2}), model);
  EXPECT_THAT(run().output, HasSubstr("not a ResNet"));
}

}  // namespace
}  // namespace weft::test
