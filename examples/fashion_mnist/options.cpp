#include "options.h"

#include <CLI/CLI.hpp>

Options parse_options(int argc, char** argv) {
  Options options;
  CLI::App app("Trains a network on Fashion-MNIST with Adam. Under mpirun, the ranks share each batch.");
  app.option_defaults()->always_capture_default();
  app.add_option("--model", options.model)->check(CLI::IsMember({"mlp", "cnn"}));
  app.add_option("--data", options.data, "The folder with the four IDX files");
  app.add_option("--checkpoint", options.checkpoint,
                 "Saved after each epoch and on Ctrl-C, and resumed from if it exists")
      ->default_str("MODEL.safetensors");
  app.add_option("--epochs", options.epochs, "In all, counting those in the checkpoint")
      ->check(CLI::Range(0, 1'000'000));
  app.add_option("--max-steps", options.max_steps, "Likewise")
      ->check(CLI::NonNegativeNumber)
      ->default_str("");
  app.add_option("--batch", options.batch)->check(CLI::PositiveNumber);
  app.add_option("--rate", options.rate, "The learning rate")->check(CLI::PositiveNumber);
  app.add_option("--threads", options.threads, "For each rank; 0 shares out the cores")
      ->check(CLI::NonNegativeNumber);
  app.add_flag("--time-step", options.time_step, "Only time one training step, and print JSON");
  app.add_flag("--profile", options.profile, "Also time each kernel")->needs("--time-step");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    std::exit(app.exit(error) == 0 ? 0 : 1);
  }
  if (options.checkpoint.empty()) options.checkpoint = options.model + ".safetensors";
  return options;
}
