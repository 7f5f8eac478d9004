#pragma once

#include <atomic>
#include <chrono>
#include <functional>

namespace oar {

// Whether a run should stop early. Cancel is for any thread, IsDue for the run's own, and the rest
// for the one that started the run.
class Interruption {
 public:
  using Seconds = std::chrono::duration<double>;

  // A timeout of zero is none. `should_stop` may be empty, and must outlive the run.
  void Begin(Seconds timeout, const std::function<bool()>& should_stop);
  void Cancel() { state_ = State::kCancelled; }

  // Throws kCancelled if the run should stop. Where there is no clock to read, it is one load.
  void Check() {
    if (state_.load(std::memory_order_relaxed) != State::kRunning) CheckSlowly();
  }
  bool IsDue(bool on_calling_thread);

 private:
  using Clock = std::chrono::steady_clock;
  enum class State { kRunning, kOnTheClock, kCancelled, kTimedOut };

  void CheckSlowly();

  std::atomic<State> state_ = State::kRunning;
  Seconds timeout_{0};
  const std::function<bool()>* should_stop_ = nullptr;
  Clock::time_point start_;
  Clock::time_point last_asked_;
};

}  // namespace oar
