// oar show
#include "tools/oar/command.h"
#include "tools/oar/console.h"
#include "tools/oar/feeds.h"
#include "tools/oar/flags.h"
#include "tools/oar/json.h"
#include "tools/oar/loading.h"
#include "tools/oar/program_views.h"
#include "tools/oar/text.h"

namespace oar::cli {
namespace {

std::vector<std::string_view> AllFlags() { return WithRunningFlags({"format", "shape"}); }

std::string Plan(const Operands& operands) {
  LoadedModel loaded(operands[0]);
  if (operands.size() > 1 || WasGiven("shape")) {
    const Progress progress("running");
    loaded.session.Run(ReadOrMakeUpFeeds(operands, loaded.model), RunOptionsFromFlags());
  }
  return PrintableLines(loaded.session.DescribePlan());
}

// The other formats read the program's file alone, so say what they have no use for.
void NoteWhatOnlyAPlanUses(const Operands& operands) {
  if (operands.size() > 1) FailUsage("only --format=plan takes a feed such as '", operands[1], "'");
  for (const std::string_view flag : AllFlags()) {
    if (WasGiven(flag) && flag != "format" && flag != "json" && flag != "plugin" && flag != "v") {
      Note(StrCat("--", flag, " matters only to --format=plan"));
    }
  }
}

std::string View(const Operands& operands) {
  if (FLAGS_format == "plan") return Plan(operands);
  if (FLAGS_format != "summary" && FLAGS_format != "text" && FLAGS_format != "dot") {
    FailUsage("--format needs summary, text, plan or dot, but is '", FLAGS_format, "'");
  }
  NoteWhatOnlyAPlanUses(operands);
  const Registry& registry = RegistryFromFlags();
  if (FLAGS_format == "text") return ProgramText(operands[0], registry);
  const ProgramDescription program = DescribeProgram(operands[0], registry);
  if (FLAGS_format == "dot") return Dot(program);
  return FLAGS_json ? SummaryJson(program, registry) : SummaryText(program, registry);
}

int Show(const Operands& operands) {
  const std::string view = View(operands);
  const bool needs_wrapping = FLAGS_json && FLAGS_format != "summary";
  Write(needs_wrapping ? JsonLine(JsonObject({{FLAGS_format, view}})) : view);
  return kSuccess;
}

}  // namespace

Command ShowCommand() {
  return {
      .name = "show",
      .takes = Command::Takes::kModelAndFeeds,
      .summary = "Describe a model: summary, text, plan or dot",
      .details =
          "Describes a model in one of these formats. Only the plan needs the weights.\n"
          "  summary  its inputs, outputs, weights and op counts\n"
          "  text     protobuf text, which 'oar run' reads back\n"
          "  plan     steps, kernels, places and memory; with feeds, after one run\n"
          "  dot      its graph, for Graphviz\n",
      .flags = AllFlags(),
      .examples = {"oar show ocr_det/", "oar show ocr_det/ --format=dot | dot -Tsvg > graph.svg",
                   "oar show ocr_det/ --format=plan --shape=x:1,3,640,640"},
      .run = Show};
}

}  // namespace oar::cli
