#include <cmath>
#include <cstdlib>
#include <iostream>
#include <optional>

#include "cli/memory.h"
#include "cli/numbers.h"
#include "commands.h"
#include "mnist/checkpoint.h"
#include "mnist/training.h"
#include "mnist/use.h"
#include "sweep/experiment.h"

namespace fracopt::app {
namespace {

constexpr int64_t kMaxSteps = 10'000'000;
constexpr double kGiB = 1 << 30;
constexpr double kMaxRunBytes = 16 * kGiB;

constexpr const char* kExamples =
    R"(  fracopt mnist --data DIR --order 0.6:1.4:0.1 --seeds 5 --out results/paper
  fracopt mnist --data DIR --optimizer frac-sgd,adam --order 0.8,1,1.2 --lr auto --seeds 5
  fracopt mnist --data DIR --activation relu --loss cross-entropy --schedule cosine --warmup 30
  fracopt mnist --data DIR --epochs 20 --checkpoint model.ckpt
  fracopt mnist --data DIR --evaluate model.ckpt
  fracopt mnist --model model.ckpt --predict my-digit.png
  fracopt mnist --model model.ckpt --export weights.pt)";

class Mnist final : public Experiment {
 public:
  [[nodiscard]] Command command() const override {
    return {"mnist", "Trains the network of Yang et al. (2023) on MNIST or one of its relatives.",
            kExamples};
  }

  void declare(Flags& flags) override {
    flags.text("data", "The folder of IDX files (default: $FRACOPT_DATA)", data_folder_)
        .incidental();
    flags.choice("emnist-split", "Which set of an EMNIST folder", emnist_split_, emnist_splits())
        .incidental();
    auto& validation = flags.number(
        "validation",
        "The share of training images held out; with --lr auto 0.1, or up to 0.25 of a small set",
        validation_, kBelowOne);
    validation.former = "0.1";
    flags.integer("steps", "Steps of each run", recipe_.steps, 1, kMaxSteps);
    flags.integer("epochs", "Passes over the data, in place of --steps", epochs_, 1, kMaxSteps)
        .incidental();
    flags.integer("batch-size", "Images in a step", recipe_.batch_size, 1, 1'000'000);
    flags.integers("layers", "The hidden layers' widths", hidden_widths_, 1, 1'000'000);
    flags.choice("activation", "The function applied after each hidden layer",
                 recipe_.architecture.activation, {"tanh", "relu", "sigmoid"});
    flags.choice("loss", "The error of the softmax output that training reduces",
                 recipe_.architecture.loss, {"squared", "cross-entropy"});
    recipe_.optimizer.declare(flags);
    recipe_.averaging.declare(flags);

    flags.section("Single run");
    flags
        .text("checkpoint", "Save model and optimizer to this file, and resume if it exists",
              checkpoint_)
        .incidental();
    flags.integer("checkpoint-every", "Steps between saves", checkpoint_every_, 1, kMaxSteps)
        .incidental();
    flags.text("evaluate", "Score this checkpoint on the test images, and train nothing", evaluate_)
        .incidental();

    flags.section("Trained network");
    flags.text("model", "A checkpoint, for --predict or --export", model_).incidental();
    flags
        .texts("predict",
               "Classify this PNG or JPEG file, or those in this folder; may be repeated",
               pictures_)
        .incidental();
    flags.text("export", "Write the weights to this file, for a torch.nn.Sequential", export_)
        .incidental();
  }

  bool run_instead(const Context& context) override {
    if (!model_.empty() || !pictures_.empty() || !export_.empty()) {
      TORCH_CHECK(
          !model_.empty() && pictures_.empty() != export_.empty(),
          "give --model with either --predict or --export; to write a model, give --checkpoint");
      context.flags.refuse(context.flags.others({"model", "predict", "export", "threads"}),
                           "does not apply to --model");
      const auto model = SavedModel::load(model_, c10::kCPU);
      TORCH_CHECK(model.network.finite().item<bool>(), model_, ": its run has diverged");
      export_.empty() ? print_classes(model, pictures_) : export_weights(model, export_);
      return true;
    }
    if (evaluate_.empty()) return false;
    TORCH_CHECK(checkpoint_.empty(), "give --checkpoint or --evaluate, not both");
    context.flags.ignore(
        context.flags.others({"evaluate", "data", "emnist-split", "device", "threads"}),
        "with --evaluate");
    const auto model = SavedModel::load(evaluate_, context.device);
    const auto folder = image_folder();
    const auto test = folder.read(ImageFolder::Part::kTest);
    const int64_t classes = model.network.architecture().widths.back();
    const auto highest = test.labels.max().item<int64_t>();
    TORCH_CHECK(highest < classes, "the test images have label ", highest, ", but the model has ",
                classes, " classes");
    const auto scores =
        model.network.evaluate(model.standardization.apply(test, context.device))[0];
    TORCH_CHECK(scores.isfinite().all().item<bool>(), evaluate_, ": its run has diverged");
    std::cout << "Data: " << folder.name() << " (" << test.labels.size(0) << " test images)\n"
              << "steps " << model.steps << "\ntest_accuracy "
              << format_number(scores[0].item<double>(), 6) << "\ntest_loss "
              << format_number(scores[1].item<double>(), 6) << '\n';
    return true;
  }

  Description prepare(const Context& context) override {
    TORCH_CHECK(epochs_ == 0 || !context.flags.given("steps"),
                "give --steps or --epochs, not both");
    TORCH_CHECK(checkpoint_.empty() || (context.runs == 1 && !context.tuning),
                "--checkpoint needs a single run, not a sweep");
    TORCH_CHECK(!checkpoint_.empty() || !context.flags.given("checkpoint-every"),
                "--checkpoint-every needs --checkpoint");
    const bool by_size = context.tuning && !context.flags.given("validation");
    with_memory_for("the images", 0, [&] {
      data_ = Dataset::load(image_folder(), by_size ? std::nullopt : std::optional(validation_),
                            context.device);
    });
    validation_ = data_.validation_share;
    fit_recipe_to_data();
    flags_ = &context.flags;

    // On the CPU a few networks already amortize a minibatch, and small batches share out evenly.
    const bool cpu = context.device.is_cpu();
    const double fitting = (cpu ? 0.25 : 2) * kGiB / recipe_.bytes_per_run();
    const auto runs_per_batch = static_cast<int64_t>(std::clamp(fitting, 1.0, cpu ? 5.0 : 256.0));
    return {
        .data = data_.name,
        .fingerprint = data_.fingerprint,
        .columns = {"train_accuracy", "validation_accuracy", "test_accuracy", "test_loss"},
        .curve_columns = {"train_accuracy", "train_loss"},
        .score = {"test_accuracy"},
        .validation = {data_.validation.size() > 0 ? "validation_accuracy" : ""},
        .runs_per_batch = runs_per_batch,
        .seeds_per_batch = cpu ? 1 : runs_per_batch,
        .concurrent = cpu && fitting >= 1,
        .always_train = !checkpoint_.empty(),
        .optimizer = &recipe_.optimizer,
    };
  }

  [[nodiscard]] double default_rate(const std::string& optimizer) const override {
    return default_mnist_rate(optimizer, recipe_);
  }

  [[nodiscard]] std::vector<Outcome> train(const Batch& batch) const override {
    Training training(recipe_, data_.train, batch.runs);
    std::optional<Checkpoint> checkpoint;
    if (!checkpoint_.empty()) {
      checkpoint.emplace(checkpoint_, recipe_, data_, batch.runs.front(), *flags_);
      // Saving at once finds a path that cannot be written before any time is spent.
      if (std::filesystem::exists(checkpoint_)) {
        checkpoint->load(training);
      } else {
        checkpoint->save(training);
      }
    }
    while (training.steps_taken() < recipe_.steps) {
      training.step();
      const int64_t steps = training.steps_taken();
      if (checkpoint && (steps % checkpoint_every_ == 0 || steps == recipe_.steps)) {
        checkpoint->save(training);
      }
      batch.progress(static_cast<double>(steps) / static_cast<double>(recipe_.steps));
    }
    std::vector<Outcome> outcomes;
    training.optimizer().with_result([&] { outcomes = measure(training, batch.search); });
    return outcomes;
  }

 private:
  [[nodiscard]] ImageFolder image_folder() const {
    const char* folder = data_folder_.empty() ? std::getenv("FRACOPT_DATA") : data_folder_.c_str();
    TORCH_CHECK(folder != nullptr && *folder != '\0',
                "give the folder of MNIST's files with --data or FRACOPT_DATA");
    return {folder, emnist_split_};
  }

  void fit_recipe_to_data() {
    TORCH_CHECK(recipe_.batch_size <= data_.train.size(), "--batch-size ", recipe_.batch_size,
                " is more than the ", data_.train.size(), " training images");
    if (epochs_ > 0) recipe_.steps = epochs_ * (data_.train.size() / recipe_.batch_size);
    TORCH_CHECK(recipe_.steps <= kMaxSteps, "--epochs makes ", recipe_.steps,
                " steps, and the limit is ", kMaxSteps);
    recipe_.optimizer.check(recipe_.steps);
    (void)recipe_.averaging.options(recipe_.steps);

    auto& widths = recipe_.architecture.widths;
    widths = hidden_widths_;
    widths.insert(widths.begin(), data_.train.images.size(1));
    widths.push_back(data_.classes);
    TORCH_CHECK(recipe_.bytes_per_run() <= kMaxRunBytes, "--layers and --batch-size need ",
                format_number(recipe_.bytes_per_run() / kGiB, 3), " GiB a run, and the limit is ",
                kMaxRunBytes / kGiB);
  }

  [[nodiscard]] std::vector<Outcome> measure(Training& training, bool search) const {
    const auto& networks = training.networks();
    const auto validation = networks.evaluate(data_.validation);
    // The search never sees the test images.
    const auto unmeasured = validation.new_full(validation.sizes(), NAN);
    const auto train = search ? unmeasured : networks.evaluate(data_.train);
    const auto test = search ? unmeasured : networks.evaluate(data_.test);
    const auto finite =
        networks.finite().logical_and((search ? validation : test).isfinite().all(1));
    const auto first_losses = training.history()[0].select(1, 1).cpu().div(recipe_.batch_size);

    std::vector<Outcome> outcomes;
    for (auto& curve : training.curves()) {
      const auto run = std::ssize(outcomes);
      const bool diverged = !finite[run].item<bool>();
      const auto value = [&](const at::Tensor& scores, int64_t column) {
        return diverged ? NAN : scores[run][column].item<double>();
      };
      outcomes.push_back({{value(train, 0), value(validation, 0), value(test, 0), value(test, 1)},
                          std::move(curve),
                          diverged,
                          first_losses[run].item<double>(),
                          value(search ? validation : train, 1)});
    }
    return outcomes;
  }

  std::string data_folder_;
  std::string emnist_split_;
  double validation_ = 0;
  int64_t epochs_ = 0;
  std::vector<int64_t> hidden_widths_ = {64, 64, 64};
  std::string checkpoint_;
  int64_t checkpoint_every_ = 1000;
  std::string evaluate_;
  std::string model_;
  std::vector<std::string> pictures_;
  std::string export_;
  const Flags* flags_ = nullptr;
  Recipe recipe_;
  Dataset data_;
};

}  // namespace

int run_mnist(Arguments arguments) {
  Mnist experiment;
  return run_sweep(experiment, arguments);
}

}  // namespace fracopt::app
