// oar check
#include <algorithm>
#include <map>
#include <utility>

#include "oar/inspect.h"
#include "tools/oar/command.h"
#include "tools/oar/console.h"
#include "tools/oar/flags.h"
#include "tools/oar/json.h"
#include "tools/oar/loading.h"
#include "tools/oar/text.h"

namespace oar::cli {
namespace {

template <class T>
void Append(std::vector<T>& to, const std::vector<T>& more) {
  for (const T& item : more) {
    if (std::find(to.begin(), to.end(), item) == to.end()) to.push_back(item);
  }
}

// Every variable that the program writes. Those that are not persistable are simply not asked for.
std::vector<std::string> WrittenVariables(const ProgramDescription& program) {
  std::vector<std::string> names;
  for (const ProgramDescription::Op& op : program.blocks[0].ops) {
    for (const ProgramDescription::Slot& slot : op.outputs) {
      names.insert(names.end(), slot.variables.begin(), slot.variables.end());
    }
  }
  return names;
}

CheckReport CheckWithStartup(const std::string& path) {
  const Progress progress("checking");
  ModelOptions options = ModelOptionsFromFlags();
  if (!WasGiven("startup")) return Model::Check(path, options);

  CheckReport report = Model::Check(FLAGS_startup, StartupOptions(options));
  for (std::string& problem : report.problems) problem.insert(0, "--startup: ");
  options.provided = WrittenVariables(DescribeProgram(FLAGS_startup, *options.registry));
  const CheckReport main = Model::Check(path, options);
  report.problems.insert(report.problems.end(), main.problems.begin(), main.problems.end());
  Append(report.missing_ops, main.missing_ops);
  Append(report.host_ops, main.host_ops);
  return report;
}

void PrintJsonReport(const CheckReport& report) {
  PrintJson(JsonObject({{"ok", report.problems.empty()},
                        {"missing_ops", JsonList(report.missing_ops)},
                        {"problems", JsonList(report.problems)},
                        {"host_ops", JsonList(report.host_ops)}}));
}

// A problem without its "block 0, op 3 ", so that ops of one type with one fault look the same.
std::string_view Fault(std::string_view problem) {
  return problem.substr(problem.starts_with("block ") ? problem.find('(') + 1 : 0);
}

void PrintTextReport(const CheckReport& report) {
  std::map<std::string_view, int64_t> counts;
  for (const std::string& problem : report.problems) ++counts[Fault(problem)];
  for (const std::string& problem : report.problems) {
    const int64_t others = std::exchange(counts[Fault(problem)], 0) - 1;
    if (others < 0) continue;
    Print("- ", Printable(problem), others > 0 ? StrCat(" (and ", others, " more like it)") : "",
          '\n');
  }
  if (!report.missing_ops.empty()) {
    Print("Missing ops, which a --plugin can add: ", Printable(Join(report.missing_ops)), '\n');
  }
  if (report.problems.empty()) Print("oar can run it on ", FLAGS_place, ".\n");
  if (!report.host_ops.empty()) {
    Print("Left to the CPU for want of a kernel: ", Printable(Join(report.host_ops)), '\n');
  }
}

int Check(const Operands& operands) {
  CheckReport report;
  try {
    report = CheckWithStartup(operands[0]);
  } catch (const Error& error) {
    if (FLAGS_json) PrintJsonReport({.problems = {error.what()}});
    throw;
  }
  (FLAGS_json ? PrintJsonReport : PrintTextReport)(report);
  if (report.problems.empty()) return kSuccess;
  FlushOutput();
  Complain(StrCat("cannot run ", operands[0], ": ", Count(std::ssize(report.problems), "problem")));
  return kRefused;
}

}  // namespace

Command CheckCommand() {
  return {.name = "check",
          .takes = Command::Takes::kModel,
          .summary = "List all that keeps a model from running",
          .details =
              "Lists every problem of a model at once, and runs nothing: missing ops and kernels, "
              "bad\nattributes, shape conflicts and missing weights.\n",
          .flags = WithLoadingFlags({}),
          .examples = {"oar check ocr_det/", "oar check model.pdmodel --place=cuda --json"},
          .run = Check};
}

}  // namespace oar::cli
