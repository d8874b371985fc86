#pragma once

#include <string>
#include <thread>

namespace sinter::cli {

/// From now on Ctrl-C only sets `interrupted`. A second one ends the process.
void catch_interrupts();
bool interrupted();

/// While it lives, and if that is long, a terminal shows the activity and how long it has taken.
class Progress {
 public:
  explicit Progress(std::string activity);

 private:
  std::jthread ticker_;
};

}  // namespace sinter::cli
