#include "framework/graph/outer_writes.h"

#include "framework/core/proto_conversion.h"
#include "framework/graph/graph_builder.h"
#include "framework/graph/op_reader.h"

namespace oar {

const std::set<std::string_view>& OuterWrites::Of(int64_t index, size_t depth) {
  OAR_ENFORCE(index >= 0 && index < program_.blocks_size(), "its sub-block is block ", index,
              ", but the program has ", program_.blocks_size(), " block(s)");
  OAR_ENFORCE(depth <= kMaxBlockDepth, "blocks are nested more than ", kMaxBlockDepth, " deep");
  const auto [entry, added] = found_.try_emplace(index);
  if (!added) return entry->second;
  std::set<std::string_view> names;
  const proto::BlockDesc& block = program_.blocks(static_cast<int>(index));
  for (const auto& op : block.ops()) {
    const OpInfo* info = registry_.Find(op.type());
    const AttrSchema* nested = BlockAttr(info);
    if (nested != nullptr) {
      const auto& inner = Of(IntAttr(op, nested->name), depth + 1);
      names.insert(inner.begin(), inner.end());
    }
    for (const auto& slot : op.outputs()) {
      if (info == nullptr || nested != nullptr ||
          IndexOf(info->schema().outputs, slot.parameter()) != kNoSlot) {
        names.insert(slot.arguments().begin(), slot.arguments().end());
      }
    }
  }
  for (const auto& var : block.vars()) {
    if (!var.persistable()) names.erase(var.name());
  }
  return entry->second = std::move(names);
}

}  // namespace oar
