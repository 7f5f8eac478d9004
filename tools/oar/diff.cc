// oar diff
#include <deque>
#include <map>
#include <tuple>

#include "tools/oar/command.h"
#include "tools/oar/compare.h"
#include "tools/oar/console.h"
#include "tools/oar/feeds.h"
#include "tools/oar/flags.h"
#include "tools/oar/json.h"
#include "tools/oar/loading.h"
#include "tools/oar/text.h"

namespace oar::cli {
namespace {

struct Difference {
  std::string variable;
  std::string detail;
  // The op that wrote it and the step that stood for that. None for a result that no step explains.
  std::string op_type;
  int block = 0;
  int op_index = 0;
  std::string step;
};

// Keeps what the steps of one run wrote, and then holds each op of the reference against that.
class Differ {
 public:
  void Keep(const StepEvent& step) {
    for (NamedTensor& output : step.outputs()) {
      std::vector<Written>& writers = written_[{step.block, step.op_index, output.name}];
      const std::string description = StrCat(step.type, " on ", step.place);
      auto writer = std::find_if(writers.begin(), writers.end(),
                                 [&](const Written& other) { return other.step == description; });
      if (writer == writers.end()) writer = writers.insert(writer, {description});
      writer->values.push_back(std::move(output.tensor));
    }
  }

  void CompareOp(const StepEvent& op) {
    if (difference_) return;
    for (const NamedTensor& want : op.outputs()) CompareOutput(op, want);
  }

  // For what no step wrote: a result that was folded into a constant, say.
  void CompareResult(const Tensor& got, const NamedTensor& want) {
    if (!difference_) CompareValue(got, want);
  }

  const std::optional<Difference>& difference() const { return difference_; }
  int64_t compared() const { return compared_; }
  double largest_error() const { return largest_error_; }

 private:
  struct Written {
    std::string step;
    std::deque<Tensor> values;  // One for each time round a loop.
  };

  void CompareOutput(const StepEvent& op, const NamedTensor& want) {
    const auto writers = written_.find({op.block, op.op_index, want.name});
    if (difference_ || writers == written_.end()) return;
    // If an op overwrites its input, a step that only prepares that input has the same name.
    Written& last = writers->second.back();
    if (last.values.empty()) return;
    CompareValue(last.values.front(), want);
    last.values.pop_front();
    if (difference_) {
      difference_ = {want.name, difference_->detail, std::string(op.type),
                     op.block,  op.op_index,         last.step};
    }
  }

  void CompareValue(const Tensor& got, const NamedTensor& want) {
    const Comparison comparison = Compare(got, want.tensor, FLAGS_rtol, FLAGS_atol);
    ++compared_;
    largest_error_ = std::max(largest_error_, comparison.largest_error);
    if (comparison.difference) difference_ = {want.name, *comparison.difference};
  }

  // By block, op index and name.
  std::map<std::tuple<int, int, std::string>, std::vector<Written>> written_;
  std::optional<Difference> difference_;
  int64_t compared_ = 0;
  double largest_error_ = 0;
};

Scope CopyOf(const Scope& scope) {
  Scope copy;
  for (const std::string& name : scope.names()) copy.Set(name, scope.Get(name));
  return copy;
}

Json ToJson(const Difference& difference) {
  JsonFields fields = {{"variable", difference.variable}, {"detail", difference.detail}};
  if (!difference.op_type.empty()) {
    fields.insert(fields.end(), {{"block", difference.block},
                                 {"op_index", difference.op_index},
                                 {"type", difference.op_type},
                                 {"step", difference.step}});
  }
  return JsonObject(fields);
}

void Report(const Differ& differ) {
  const std::optional<Difference>& found = differ.difference();
  if (FLAGS_json) {
    PrintJson(JsonObject({{"ok", !found},
                          {"compared", differ.compared()},
                          {"largest_error", differ.largest_error()},
                          {"first_difference", found ? ToJson(*found) : Json()}}));
  } else if (!found) {
    Print("No difference in ", Count(differ.compared(), "value"), " (rtol ", FLAGS_rtol, ", atol ",
          FLAGS_atol, "). The largest error is ", static_cast<float>(differ.largest_error()),
          ".\n");
  } else {
    if (found->op_type.empty()) {
      Write("Every step agrees, but a result differs:\n");
    } else {
      Print("The first op that differs is block ", found->block, ", op ", found->op_index, " (",
            Printable(found->op_type), "), run as ", Printable(found->step), ":\n");
    }
    Print("  '", Printable(found->variable), "': ", found->detail, '\n');
  }
}

void RunBoth(const Operands& operands, Differ& differ) {
  ModelOptions options = ModelOptionsFromFlags();
  const Scope startup = RunStartup(options);  // Only once, since it may draw random numbers.
  LoadedModel chosen(operands[0], options, CopyOf(startup));
  options.place = Place();
  options.optimize = false;
  LoadedModel reference(operands[0], options, startup);
  const std::vector<NamedTensor> feeds = ReadOrMakeUpFeeds(operands, reference.model);

  const Progress progress("comparing");
  RunOptions run = RunOptionsFromFlags();
  run.observer = [&differ](const StepEvent& step) { differ.Keep(step); };
  const std::vector<Tensor>& got = chosen.session.Run(feeds, run);
  run.observer = [&differ](const StepEvent& op) { differ.CompareOp(op); };
  const std::vector<NamedTensor> want = reference.Named(reference.session.Run(feeds, run));
  for (size_t i = 0; i < want.size(); ++i) differ.CompareResult(got[i], want[i]);
}

int Diff(const Operands& operands) {
  Differ differ;
  RunBoth(operands, differ);
  Report(differ);
  return differ.difference() ? kRefused : kSuccess;
}

}  // namespace

Command DiffCommand() {
  return {
      .name = "diff",
      .takes = Command::Takes::kModelAndFeeds,
      .summary = "Name the first op that differs from the plain CPU run",
      .details =
          "Runs a program on the chosen place with its optimisations, then op by op on the CPU, "
          "and names\nthe first op whose results differ. A float input that has no feed gets "
          "random numbers.\n",
      .flags = WithRunningFlags({"shape", "rtol", "atol"}),
      .examples = {"oar diff ocr_det/ --shape=x:1,3,64,64 --place=cuda",
                   "oar diff model.pdmodel image.npy --rtol=1e-5 --atol=1e-6"},
      .run = Diff};
}

}  // namespace oar::cli
