// Where the time of a run goes.
#pragma once

#include <chrono>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "oar/session.h"
#include "tools/oar/json.h"

namespace oar::cli {

using Clock = std::chrono::steady_clock;

inline double Milliseconds(Clock::duration duration) {
  return std::chrono::duration<double, std::milli>(duration).count();
}

// The lowest of `values` that at least `percent` of them do not exceed. There must be one.
double Percentile(std::vector<double> values, int percent);

// Times the steps of a session's runs. It makes one run at once, to learn the steps' shapes.
class Profile {
 public:
  // Both must outlive the profile.
  Profile(Session& session, const std::vector<NamedTensor>& feeds);

  void TimeOneRun();

  // The median times of each step and of each type of op. Time one run first.
  std::string Text() const;
  JsonFields ToJson() const;
  // The last run in Chrome's trace format.
  std::string Trace() const;

 private:
  // The steps of one type that stand for one op: several if it is in a loop.
  struct Step {
    std::string type;
    int block;
    int op_index;
    Place place;
    std::string outputs;
    int64_t calls = 0;       // In the last run.
    std::vector<double> ms;  // For each run, less the time of its sub-block.
  };
  struct Call {
    size_t step;
    Clock::time_point start;
    Clock::time_point end;
  };
  struct TypeTotal {
    std::string type;
    int64_t calls = 0;
    double ms = 0;
  };

  size_t StepOf(const StepEvent& event);
  void Record(const StepEvent& event);
  std::vector<TypeTotal> SlowestTypesFirst() const;

  Session& session_;
  const std::vector<NamedTensor>& feeds_;
  std::vector<Step> steps_;
  std::map<std::tuple<int, int, std::string>, size_t> positions_;
  int64_t runs_ = 0;
  Clock::time_point run_start_;
  std::vector<Call> calls_;
  std::vector<Call> outermost_;  // The calls that no step so far has enclosed.
};

}  // namespace oar::cli
