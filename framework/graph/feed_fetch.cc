#include "framework/graph/feed_fetch.h"

#include "framework/core/proto_conversion.h"
#include "framework/core/suggest.h"
#include "framework/graph/op_reader.h"

namespace oar {
namespace {

template <class Slots>
const std::string& OnlyName(const proto::OpDesc& op, const Slots& slots) {
  OAR_ENFORCE(slots.size() == 1 && slots[0].arguments_size() == 1, "a ", op.type(),
              " op must name one variable");
  return slots[0].arguments(0);
}

}  // namespace

FeedFetch::FeedFetch(const proto::BlockDesc& main, VariableVersions& versions, Graph& graph)
    : versions_(versions), graph_(graph) {
  std::multimap<int64_t, std::string_view> feeds;
  for (const auto& op : main.ops()) {
    if (op.type() == "feed") feeds.emplace(IntAttr(op, "col"), OnlyName(op, op.outputs()));
  }
  for (const auto& [column, name] : feeds) versions.AddFeed(name);
}

bool FeedFetch::Takes(const proto::OpDesc& op) {
  if (op.type() != "fetch") return op.type() == "feed";
  by_column_.emplace(IntAttr(op, "col"), Fetched(OnlyName(op, op.inputs())));
  return true;
}

FeedFetch::Binding FeedFetch::Fetched(std::string_view name) {
  Binding& binding = versions_.FindOrAdd(name);
  versions_.Current(binding);
  return binding;
}

void FeedFetch::AddOutput(const Binding& fetched) {
  const std::string name(fetched.name);
  VariableVersions::CheckNotLost(fetched);
  if (fetched.current == nullptr) {
    Fail(ErrorCode::kNotFound, "cannot fetch '", name, "': the program computes no such variable",
         Suggest(name, versions_.Computed()));
  }
  if (fetched.current->is_array) {
    Fail(ErrorCode::kUnsupported, "cannot fetch '", name, "': it is a tensor array");
  }
  graph_.outputs.push_back(name);
  graph_.main.results.push_back(fetched.current);
}

void FeedFetch::AddResults(const std::vector<std::string>& fetch) {
  if (!fetch.empty()) {
    for (const std::string& name : fetch) AddOutput(Fetched(name));
  } else if (!by_column_.empty()) {
    for (const auto& [column, fetched] : by_column_) AddOutput(fetched);
  } else {
    for (const auto& [binding, var] : versions_.written()) {
      if (binding->current == var && binding->unread) AddOutput(*binding);
    }
  }
  for (const auto& [binding, var] : versions_.written()) {
    if (binding->current != var || binding->persistable < 0) continue;
    graph_.persistables[binding->persistable].result = static_cast<int>(graph_.main.results.size());
    graph_.main.results.push_back(var);
  }
}

}  // namespace oar
