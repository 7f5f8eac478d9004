#include "tools/oar/profile.h"

#include <algorithm>

#include "tools/oar/loading.h"
#include "tools/oar/tensor_text.h"
#include "tools/oar/text.h"

namespace oar::cli {
namespace {

constexpr int kMedian = 50;

Json Microseconds(Clock::duration duration) { return JsonFixed(Milliseconds(duration) * 1e3, 3); }

}  // namespace

double Percentile(std::vector<double> values, int percent) {
  const int64_t rank = std::max<int64_t>((std::ssize(values) * percent + 99) / 100, 1);
  std::nth_element(values.begin(), values.begin() + rank - 1, values.end());
  return values[rank - 1];
}

Profile::Profile(Session& session, const std::vector<NamedTensor>& feeds)
    : session_(session), feeds_(feeds) {
  RunOptions options = RunOptionsFromFlags();
  options.observer = [this](const StepEvent& event) {
    Step& step = steps_[StepOf(event)];
    if (!step.outputs.empty() || event.has_sub_block) return;
    std::vector<std::string> outputs;
    for (const NamedTensor& output : event.outputs()) {
      outputs.push_back(StrCat(output.name, ' ', Heading(output.tensor)));
    }
    step.outputs = Join(outputs, "; ");
  };
  session_.Run(feeds_, options);
}

size_t Profile::StepOf(const StepEvent& event) {
  const auto [position, is_new] =
      positions_.try_emplace({event.block, event.op_index, std::string(event.type)}, steps_.size());
  if (is_new) {
    steps_.push_back({std::string(event.type), event.block, event.op_index, event.place});
    steps_.back().ms.resize(runs_);
  }
  return position->second;
}

void Profile::Record(const StepEvent& event) {
  const Call call{StepOf(event), event.start, event.end};
  Clock::duration own = call.end - call.start;
  while (event.has_sub_block && !outermost_.empty() && outermost_.back().start >= call.start) {
    own -= outermost_.back().end - outermost_.back().start;
    outermost_.pop_back();
  }
  outermost_.push_back(call);
  calls_.push_back(call);
  steps_[call.step].ms.back() += Milliseconds(own);
  ++steps_[call.step].calls;
}

void Profile::TimeOneRun() {
  ++runs_;
  for (Step& step : steps_) {
    step.calls = 0;
    step.ms.push_back(0);
  }
  calls_.clear();
  outermost_.clear();
  RunOptions options = RunOptionsFromFlags();
  options.observer = [this](const StepEvent& event) { Record(event); };
  run_start_ = Clock::now();
  session_.Run(feeds_, options);
}

std::vector<Profile::TypeTotal> Profile::SlowestTypesFirst() const {
  std::vector<TypeTotal> totals;
  for (const Step& step : steps_) {
    auto total = std::find_if(totals.begin(), totals.end(),
                              [&step](const TypeTotal& other) { return other.type == step.type; });
    if (total == totals.end()) total = totals.insert(total, {step.type});
    total->calls += step.calls;
    total->ms += Percentile(step.ms, kMedian);
  }
  std::stable_sort(totals.begin(), totals.end(),
                   [](const TypeTotal& a, const TypeTotal& b) { return a.ms > b.ms; });
  return totals;
}

std::string Profile::Text() const {
  const std::vector<TypeTotal> totals = SlowestTypesFirst();
  double sum = 0;
  for (const TypeTotal& total : totals) sum += total.ms;
  const auto share = [sum](double ms) { return Fixed(sum > 0 ? 100 * ms / sum : 0, 1); };

  Table steps("rllrrr");
  steps.Add({"block:op", "type", "place", "calls", "ms", "%", "outputs"});
  for (const Step& step : steps_) {
    const double ms = Percentile(step.ms, kMedian);
    steps.Add({StrCat(step.block, ':', step.op_index), step.type, ToString(step.place),
               StrCat(step.calls), Fixed(ms, 4), share(ms), step.outputs});
  }
  Table types("lrrr");
  types.Add({"type", "calls", "ms", "%"});
  for (const TypeTotal& total : totals) {
    types.Add({total.type, StrCat(total.calls), Fixed(total.ms, 4), share(total.ms)});
  }
  types.Add({"all", StrCat(calls_.size()), Fixed(sum, 4), share(sum)});
  return StrCat("Steps (medians of ", Count(runs_, "run"), "):\n", steps.Text(), "\nTypes of op:\n",
                types.Text());
}

JsonFields Profile::ToJson() const {
  const auto step_json = [](const Step& step) {
    return JsonObject({{"block", step.block},
                       {"op_index", step.op_index},
                       {"type", step.type},
                       {"place", ToString(step.place)},
                       {"calls", step.calls},
                       {"ms", JsonFixed(Percentile(step.ms, kMedian), 6)},
                       {"outputs", step.outputs}});
  };
  const auto total_json = [](const TypeTotal& total) {
    return JsonObject(
        {{"type", total.type}, {"calls", total.calls}, {"ms", JsonFixed(total.ms, 6)}});
  };
  return {{"steps", JsonList(steps_, step_json)},
          {"op_types", JsonList(SlowestTypesFirst(), total_json)}};
}

std::string Profile::Trace() const {
  const auto event_json = [this](const Call& call) {
    const Step& step = steps_[call.step];
    return JsonObject({{"name", step.type},
                       {"cat", ToString(step.place)},
                       {"ph", "X"},
                       {"ts", Microseconds(call.start - run_start_)},
                       {"dur", Microseconds(call.end - call.start)},
                       {"pid", 1},
                       {"tid", 1},
                       {"args", JsonObject({{"block", step.block},
                                            {"op_index", step.op_index},
                                            {"outputs", step.outputs}})}});
  };
  return JsonLine(JsonObject({{"traceEvents", JsonList(calls_, event_json)}}));
}

}  // namespace oar::cli
