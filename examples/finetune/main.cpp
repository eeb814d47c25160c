// Fine-tunes a published GPT-2 or Llama on a text file, and then samples from it. See docs/finetuning.md.
#include <cmath>
#include <cstdio>
#include <iostream>
#include <map>
#include <numbers>

#include "examples/finetune/generate.hpp"
#include "examples/finetune/tokenizer.hpp"
#include "examples/support/command_line.hpp"
#include "examples/support/progress.hpp"

namespace finetune {
namespace {

namespace fs = std::filesystem;

constexpr double kHeldOutShare = 0.1;
constexpr int64_t kMostHeldOutExcerpts = 16;
constexpr double kWarmUpShare = 0.1;
constexpr double kFinalRateShare = 0.1;
constexpr int64_t kPromptTokens = 16;

struct Flags {
  std::string text, model, output = "finetuned", method = "lora", base = "bfloat16", prompt;
  weft::Device device = weft::kCPU;
  int64_t steps = 60, batch_size = 2, accumulate = 2, length = 128, rank = 8;
  int64_t save_every = 10, memory_mb = 0, sample = 80, seed = 1;
  double learning_rate = 0, clip = 1, weight_decay = 0.01;
  bool shuffles = true;
  Sampling sampling;
};

Method method_of(const Flags& flags) {
  WEFT_CHECK(flags.method == "lora" || flags.method == "full", "--method is lora or full, and not '", flags.method,
             '\'');
  const std::map<std::string, weft::ScalarType> bases{
      {"float32", weft::kFloat32}, {"bfloat16", weft::kBFloat16}, {"int8", weft::kInt8}};
  WEFT_CHECK(bases.contains(flags.base), "--base is float32, bfloat16 or int8, and not '", flags.base, '\'');
  if (flags.method == "full") return {.device = flags.device};
  return {.rank = flags.rank, .base = bases.at(flags.base), .device = flags.device};
}

void check_utf8(const std::string& name, std::string_view text) {
  const std::optional<size_t> invalid = find_invalid_utf8(text);
  WEFT_CHECK(!invalid, name, ": byte ", invalid.value_or(0), " is not UTF-8; save the text in that encoding");
}

std::string read_text(const std::string& path) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  WEFT_CHECK(!path.empty(), "--text must name the file to learn from");
  std::ifstream file(path, std::ios::binary);
  WEFT_CHECK(file && !fs::is_directory(path), path, ": cannot be read");
  const std::string text(std::istreambuf_iterator<char>(file), {});
  WEFT_CHECK(text.find('\0') == std::string::npos, path, ": has zero bytes, as UTF-16 does; save the text as UTF-8");
  check_utf8(path, text);
  return text.substr(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
}

// Each row is an excerpt, and the token that follows it.
struct Excerpts {
  Tensor training, held_out;
};

Excerpts cut_into_excerpts(const Tensor& ids, const Flags& flags) {
  const int64_t count = (ids.size(0) - 1) / flags.length;
  WEFT_CHECK(count >= 2, flags.text, ": has ", ids.size(0), " tokens, too few for two excerpts of --length ",
             flags.length);
  const int64_t held_out =
      std::clamp<int64_t>(std::llround(static_cast<double>(count) * kHeldOutShare), 1, kMostHeldOutExcerpts);
  const Tensor rows = ids.unfold(0, flags.length + 1, flags.length);
  return {.training = rows.slice(0, 0, -held_out), .held_out = rows.slice(0, -held_out)};
}

Tensor loss_of(LanguageModel& model, const Tensor& excerpts) {
  const Tensor logits = model.forward(excerpts.slice(1, 0, -1));
  return nn::functional::cross_entropy(logits.flatten(0, 1), excerpts.slice(1, 1).flatten());
}

double held_out_loss(LanguageModel& model, const Tensor& excerpts, int64_t batch_size) {
  const weft::NoGradGuard no_grad;
  double total = 0;
  for (const Tensor& batch : excerpts.split(batch_size))
    total += loss_of(model, batch).item<double>() * static_cast<double>(batch.size(0));
  return total / static_cast<double>(excerpts.size(0));
}

// A linear warm-up, and then a cosine decay.
double learning_rate(const Flags& flags, int64_t step) {
  const double usual = flags.method == "full" ? 5e-5 : 5e-4;
  const double peak = flags.learning_rate > 0 ? flags.learning_rate : usual;
  const double warm_up = std::ceil(kWarmUpShare * static_cast<double>(flags.steps));
  const auto done = static_cast<double>(step);
  if (done < warm_up) return peak * (done + 1) / warm_up;
  const double progress = (done - warm_up) / (static_cast<double>(flags.steps) - warm_up);
  return peak * std::lerp(kFinalRateShare, 1.0, (1 + std::cos(std::numbers::pi * progress)) / 2);
}

// The rows of micro-batch number `index`. Each pass over the text has an order of its own, which follows from the seed,
// so a run that resumes sees what an unbroken one would.
Tensor micro_batch(const Tensor& excerpts, int64_t index, const Flags& flags) {
  const int64_t count = excerpts.size(0);
  std::vector<int64_t> rows;
  Tensor order;
  for (int64_t drawn = index * flags.batch_size; std::ssize(rows) < flags.batch_size; ++drawn) {
    if (flags.shuffles && (rows.empty() || drawn % count == 0))
      order = weft::randperm(count, weft::Generator(static_cast<uint64_t>(flags.seed) + (drawn / count)));
    rows.push_back(flags.shuffles ? order[drawn % count].item<int64_t>() : drawn % count);
  }
  return excerpts.index_select(0, weft::tensor(rows, excerpts.options()));
}

// All that changes as a run goes on. A checkpoint holds it.
class Run {
 public:
  Run(const Flags& flags, LanguageModel& model, const Tensor& ids)
      : model_(model),
        optimizer_(trained().values(), weft::optim::AdamWOptions().weight_decay(flags.weight_decay)),
        settings_(weft::str("--model ", fs::weakly_canonical(flags.model).string(), " --method ", flags.method,
                            flags.method == "full" ? "" : weft::str(" --base ", flags.base, " --rank ", flags.rank),
                            " --length ", flags.length, " and a text of ", ids.size(0), " tokens with the checksum ",
                            (ids * weft::arange(ids.size(0), ids.options())).sum().item<int64_t>())) {}

  void save(weft::serialize::OutputArchive& archive) const {
    archive.write("settings", weft::IValue(settings_));
    archive.write("step", weft::IValue(step));
    archive.write("first_loss", weft::IValue(first_loss));
    for (const auto& item : trained()) archive.write(item.key(), item.value());
    weft::serialize::OutputArchive nested;
    optimizer_.save(nested);
    archive.write("optimizer", nested);
  }

  void resume(const std::string& path) {
    weft::serialize::InputArchive archive;
    archive.load_from(path);
    const auto value_of = [&](const char* name) {
      weft::IValue value;
      archive.read(name, value);
      return value;
    };
    const std::string settings = value_of("settings").toStringRef();
    WEFT_CHECK(settings == settings_, path, ": is from a run with ", settings, ", but this one has ", settings_,
               "; name another --output");
    step = value_of("step").toInt();
    first_loss = value_of("first_loss").toDouble();
    archive.restore([&] {
      for (const auto& item : trained()) archive.copy_into(item.key(), item.value());
      weft::serialize::InputArchive nested = archive.nested("optimizer");
      optimizer_.load(nested);
    });
  }

  // Returns the mean loss.
  double take_step(const Flags& flags, const Tensor& excerpts) {
    optimizer_.zero_grad();
    double mean = 0;
    for (int64_t part = 0; part < flags.accumulate; ++part) {
      const Tensor loss =
          loss_of(model_, micro_batch(excerpts, (step * flags.accumulate) + part, flags)) / flags.accumulate;
      loss.backward();
      mean += loss.item<double>();
    }
    WEFT_CHECK(std::isfinite(mean), "the loss of step ", step + 1, " is ", mean, "; try a lower --learning-rate");
    weft::optim::OptimizerParamGroup& group = optimizer_.param_groups().front();
    if (flags.clip > 0) nn::utils::clip_grad_norm_(group.params(), flags.clip);
    group.options().set_lr(learning_rate(flags, step));
    optimizer_.step();
    ++step;
    return mean;
  }

  weft::OrderedDict<std::string, Tensor> trained() const {
    weft::OrderedDict<std::string, Tensor> tensors;
    for (const auto& item : model_.named_parameters()) {
      if (item->requires_grad()) tensors.insert(item.key(), item.value());
    }
    return tensors;
  }

  int64_t step = 0;
  double first_loss = 0;  // Held out, before any training.

 private:
  LanguageModel& model_;
  weft::optim::AdamW optimizer_;
  std::string settings_;
};

int64_t count_elements(const std::vector<Tensor>& tensors) {
  int64_t count = 0;
  for (const Tensor& tensor : tensors) count += tensor.numel();
  return count;
}

void train(const Flags& flags, LanguageModel& model, const Tensor& ids, const Excerpts& excerpts) {
  Run run(flags, model, ids);
  std::cout << "training " << count_elements(run.trained().values()) << " of " << count_elements(model.parameters())
            << " parameters on " << ids.size(0) << " tokens" << std::endl;  // NOLINT(performance-avoid-endl)
  const std::string checkpoint = fs::path(flags.output) / "checkpoint.weft";
  if (fs::exists(checkpoint)) {
    run.resume(checkpoint);
    std::cout << "resumed at step " << run.step << '\n';
  } else {
    run.first_loss = held_out_loss(model, excerpts.held_out, flags.batch_size);
  }
  std::printf("held-out loss before: %.4f\n", run.first_loss);
  std::fflush(stdout);
  {
    examples::Progress progress("training", flags.steps - run.step);
    double sum = 0;
    for (int64_t count = 1; run.step < flags.steps; ++count) {
      const double loss = run.take_step(flags, excerpts.training);
      progress.advance(1, loss);
      sum += loss;
      if (run.step % flags.save_every != 0 && run.step < flags.steps) continue;
      weft::save(run, checkpoint);
      progress.note(weft::str("step ", run.step, "  loss ",
                              std::exchange(sum, 0) / static_cast<double>(std::exchange(count, 0))));
    }
  }
  model.zero_grad();
  std::printf("held-out loss after: %.4f\n", held_out_loss(model, excerpts.held_out, flags.batch_size));
}

void fine_tune(const Flags& flags) {
  const std::string text = read_text(flags.text);
  check_utf8("--prompt", flags.prompt);
  WEFT_CHECK(!flags.model.empty(), "--model must name a model's folder");
  std::error_code is_new;
  WEFT_CHECK(!fs::equivalent(flags.model, flags.output, is_new), "--output must not be the model's own folder");
  WEFT_CHECK(
      fs::exists(fs::path(flags.output) / "checkpoint.weft") || !fs::exists(fs::path(flags.output) / "config.json"),
      flags.output, ": holds a model that no run here can resume; name another --output");
  weft::manual_seed(flags.seed);
  if (flags.memory_mb > 0) weft::set_memory_budget(std::min(flags.memory_mb, INT64_MAX >> 20) << 20);
  const std::shared_ptr<LanguageModel> model = load_model(flags.model, method_of(flags));
  const Tokenizer tokenizer(fs::path(flags.model) / "tokenizer.json");
  WEFT_CHECK(flags.length <= model->longest_text, "--length is ", flags.length, ", but the model takes at most ",
             model->longest_text, " tokens");
  const auto as_tensor = [&](const std::vector<int64_t>& ids) {
    return weft::tensor(ids, weft::dtype(weft::kInt64).device(flags.device));
  };
  const Tensor ids = as_tensor(tokenizer.encode(text));
  const Excerpts excerpts = cut_into_excerpts(ids, flags);

  fs::create_directories(flags.output);
  train(flags, *model, ids, excerpts);
  save_model(*model, flags.model, flags.output);
  std::cout << "saved the model in " << flags.output << '\n';
  if (flags.sample == 0) return;

  const Tensor prompt = flags.prompt.empty() ? excerpts.held_out[0].slice(0, 0, kPromptTokens)
                                             : as_tensor(tokenizer.encode(flags.prompt));
  const auto print = [&](int64_t id) { std::cout << tokenizer.decode(id) << std::flush; };
  std::cout << '\n';
  for (int64_t i = 0; i < prompt.size(0); ++i) print(prompt[i].item<int64_t>());
  generate(*model, weft::cat({as_tensor(tokenizer.prefix()), prompt}), flags.sample, flags.sampling, print);
  std::cout << '\n';
}

}  // namespace
}  // namespace finetune

int main(int argc, char** argv) {
  finetune::Flags flags;
  return examples::run(
      argc, argv, "Fine-tunes a GPT-2 or a Llama on a text, and samples from it.",
      {{"--text", &flags.text, "the file to learn from, in UTF-8"},
       {"--model", &flags.model, "a folder with config.json, tokenizer.json and safetensors"},
       {"--output", &flags.output, "the folder for the result; a run goes on from the checkpoint there"},
       {"--method", &flags.method, "lora, or full to train every weight in float32"},
       {"--base", &flags.base, "for lora, the frozen weights' type: bfloat16, int8 or float32"},
       {"--rank", &flags.rank, "for lora, the rank of the adapters"},
       {"--steps", &flags.steps, "the step to stop at", 0},
       {"--batch-size", &flags.batch_size, "excerpts in a micro-batch"},
       {"--accumulate", &flags.accumulate, "micro-batches in a step"},
       {"--length", &flags.length, "tokens in an excerpt"},
       {"--learning-rate", &flags.learning_rate, "at its peak; 0 means 5e-4 for lora and 5e-5 for full"},
       {"--weight-decay", &flags.weight_decay, "AdamW's"},
       {"--clip", &flags.clip, "the largest norm of the gradients; 0 means any"},
       {"--no-shuffle", &flags.shuffles, "takes the excerpts in order"},
       {"--memory-mb", &flags.memory_mb, "a budget for all tensors, kept by recomputing; 0 means none", 0},
       {"--save-every", &flags.save_every, "steps between checkpoints"},
       {"--device", &flags.device, "cpu, cuda or cuda:N"},
       {"--sample", &flags.sample, "tokens to write at the end", 0},
       {"--prompt", &flags.prompt, "what the sample continues; by default, the start of the held-out text"},
       {"--temperature", &flags.sampling.temperature, "0 takes the likeliest token"},
       {"--top-k", &flags.sampling.top_k, "draws among this many tokens; 0 means all", 0},
       {"--top-p", &flags.sampling.top_p, "and among the fewest that have this probability in all"},
       {"--seed", &flags.seed, "for the adapters, the order of the excerpts and the sample", 0}},
      [&] { finetune::fine_tune(flags); });
}
