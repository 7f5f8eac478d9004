#include "framework/graph/graph_builder.h"

#include <set>
#include <unordered_map>

#include "framework/core/attr_binder.h"
#include "framework/core/proto_conversion.h"
#include "framework/core/suggest.h"
#include "platform/log.h"

namespace oar {
namespace {

constexpr std::string_view kNoVariable = "@EMPTY@";
constexpr int64_t kRankZeroSince = 2'005'000;

bool Contains(const std::vector<std::string>& names, std::string_view name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

int64_t IntAttr(const proto::OpDesc& op, std::string_view name) {
  for (const auto& attr : op.attrs()) {
    if (attr.name() == name && attr.type() == proto::BLOCK) return attr.block_idx();
    if (attr.name() == name) return attr.type() == proto::LONG ? attr.l() : attr.i();
  }
  return -1;
}

const std::string& OnlyName(const proto::OpDesc& op, bool output) {
  const auto& slots = output ? op.outputs() : op.inputs();
  OAR_ENFORCE(slots.size() == 1 && slots[0].arguments_size() == 1, "a ", op.type(),
              " op must name one variable");
  return slots[0].arguments(0);
}

class GraphBuilder {
 public:
  GraphBuilder(const proto::ProgramDesc& program, Graph& graph)
      : program_(program), graph_(graph), entered_(program.blocks_size()) {}

  void Build(const std::vector<std::string>& fetch) {
    Frame& root = frames_.emplace_back(Frame{&graph_.main});
    // Whichever block declares a persistable variable, all of them share it.
    for (const auto& block : program_.blocks()) {
      for (const auto& var : block.vars()) {
        if (var.persistable()) root.names.try_emplace(var.name(), Binding{&var, &graph_.main});
      }
    }
    Declare(program_.blocks(0));
    AddFeeds();
    AddOps(0);
    AddResults(fetch);
  }

 private:
  // A variable of the program, and its latest version.
  struct Binding {
    const proto::VarDesc* desc;  // Null if it is not declared.
    Block* block;
    Var* current = nullptr;
    int persistable = -1;
    bool unread = false;  // Since an op wrote it as more than an intermediate.
  };
  struct Frame {
    Block* block;
    std::unordered_map<std::string_view, Binding> names;
  };

  void Declare(const proto::BlockDesc& block) {
    Frame& frame = frames_.back();
    frame.names.reserve(block.vars_size());
    for (const auto& var : block.vars()) {
      if (!var.persistable()) frame.names.try_emplace(var.name(), Binding{&var, frame.block});
    }
  }

  Binding* Find(std::string_view name) {
    for (auto frame = frames_.rbegin(); frame != frames_.rend(); ++frame) {
      if (const auto found = frame->names.find(name); found != frame->names.end())
        return &found->second;
    }
    return nullptr;
  }

  Binding& FindOrAdd(std::string_view name) {
    if (Binding* binding = Find(name)) return *binding;
    return frames_.back().names.emplace(name, Binding{nullptr, frames_.back().block}).first->second;
  }

  Var* NewVersion(std::string_view name, const Binding& binding) {
    Var* var = graph_.NewVar(std::string(name));
    if (binding.desc == nullptr) return var;
    const VariableInfo declared = DeclarationOf(*binding.desc);
    var->declared_dtype = declared.dtype;
    var->declared_rank = declared.dims.rank();
    var->rank_zero_is_one =
        declared.dims == Dims{1} && program_.version().version() < kRankZeroSince;
    var->is_persistable = binding.desc->persistable();
    var->is_array = binding.desc->type().type() == proto::VarType::LOD_TENSOR_ARRAY;
    return var;
  }

  // The latest version, or null. Arrays and persistable variables exist before any op writes them.
  Var* Current(std::string_view name, Binding& binding) {
    if (binding.current != nullptr || binding.desc == nullptr) return binding.current;
    if (binding.desc->type().type() == proto::VarType::LOD_TENSOR_ARRAY) {
      binding.current = binding.block->arrays.emplace_back(NewVersion(name, binding));
    } else if (binding.desc->persistable()) {
      const VariableInfo declared = DeclarationOf(*binding.desc);
      binding.current = NewVersion(name, binding);
      binding.current->Declare(declared.dtype, declared.dims);
      binding.persistable = static_cast<int>(graph_.persistables.size());
      graph_.persistables.push_back({std::string(name), binding.current});
    }
    return binding.current;
  }

  Var* Read(std::string_view name) {
    Binding* binding = Find(name);
    OAR_ENFORCE(binding != nullptr, "nothing declares or writes the variable '", name, "'");
    binding->unread = false;
    if (Var* var = Current(name, *binding)) return var;
    // A program without feed ops takes as inputs the declared variables that it reads first.
    const bool can_be_fed = !has_feed_ops_ && binding->block == &graph_.main &&
                            binding->desc != nullptr &&
                            DeclarationOf(*binding->desc).dtype != DataType::kUndefined;
    OAR_ENFORCE(can_be_fed, "the variable '", name, "' is read before anything writes it");
    return AddInput(name, *binding);
  }

  Var* Write(std::string_view name, bool intermediate) {
    Binding& binding = FindOrAdd(name);
    if (Var* var = Current(name, binding); var != nullptr && var->is_array) return var;
    binding.current = NewVersion(name, binding);
    binding.unread = !intermediate;
    if (binding.block == &graph_.main) written_.emplace_back(&binding, binding.current);
    return binding.current;
  }

  Var* AddInput(std::string_view name, Binding& binding) {
    const VariableInfo info =
        binding.desc != nullptr ? DeclarationOf(*binding.desc) : VariableInfo();
    OAR_ENFORCE(info.dtype != DataType::kUndefined, "the input '", name,
                "' must be declared with a dtype that a tensor can hold, and at most ",
                Dims::kMaxRank, " dims");
    Var* var = binding.current = NewVersion(name, binding);
    OAR_ENFORCE(!var->is_array, "the input '", name, "' is a tensor array, which cannot be fed");
    var->Declare(info.dtype, info.dims_bind ? info.dims : Dims::Filled(info.dims.rank(), kUnknown),
                 info.lod_level);
    graph_.inputs.push_back({info, var});
    return var;
  }

  void AddFeeds() {
    std::multimap<int64_t, std::string_view> by_column;
    for (const auto& op : program_.blocks(0).ops()) {
      if (op.type() == "feed") by_column.emplace(IntAttr(op, "col"), OnlyName(op, true));
    }
    has_feed_ops_ = !by_column.empty();
    for (const auto& [column, name] : by_column) {
      if (Binding& binding = FindOrAdd(name); binding.current == nullptr) AddInput(name, binding);
    }
  }

  void AddOps(int index) {
    entered_[index] = true;
    Block& block = *frames_.back().block;
    const auto& ops = program_.blocks(index).ops();
    for (int i = 0; i < ops.size(); ++i) {
      const proto::OpDesc& op = ops[i];
      if (index == 0 && op.type() == "feed") continue;
      if (index == 0 && op.type() == "fetch") {
        const std::string& name = OnlyName(op, false);
        Binding& binding = FindOrAdd(name);
        fetched_.emplace(IntAttr(op, "col"), std::pair(name, Current(name, binding)));
        continue;
      }
      Node& node = *block.nodes.emplace_back(std::make_unique<Node>());
      node.info = graph_.registry.contents().Find(op.type());
      node.origin = {index, i, op.type()};
      AddOp(op, node);
    }
  }

  void AddOp(const proto::OpDesc& op, Node& node) {
    node.inputs.resize(node.info != nullptr ? node.schema().inputs.size() : 1);
    node.outputs.resize(node.info != nullptr ? node.schema().outputs.size() : 1);
    try {
      if (node.info == nullptr) {
        auto [hint, added] = hints_.try_emplace(op.type());
        if (added && hints_.size() < 100)
          hint->second = Suggest(op.type(), graph_.registry.types());
        node.problem.emplace(ErrorCode::kUnsupported,
                             StrCat("there is no operator '", op.type(), "'", hint->second));
      } else {
        RefuseInternalOp(op.type());
        AddAttrs(op, node);
      }
      AddInputs(op, node);
      if (const AttrSchema* attr = BlockAttr(node.info)) AddBody(op, IntAttr(op, attr->name), node);
    } catch (const Error& error) {
      if (!node.problem) node.problem = error;
    }
    if (node.problem) {
      // Like an unknown op, it writes all that it names, so that what needs those reports it.
      node.may_write_anything = BlockAttr(node.info) != nullptr;
      node.info = nullptr;
      node.outputs.resize(1);
    }
    for (const auto& slot : op.outputs()) {
      const int index = node.info != nullptr ? IndexOf(node.schema().outputs, slot.parameter()) : 0;
      if (index == kNoSlot) continue;
      const bool intermediate = node.info != nullptr && node.schema().outputs[index].intermediate;
      for (const std::string& name : slot.arguments()) {
        if (name == kNoVariable) continue;
        Var* var = node.outputs[index].emplace_back(Write(name, intermediate));
        var->op_index = node.origin.index;
        if (op.inputs().empty()) var->rank_zero_is_one = false;  // It states its own shape.
      }
    }
  }

  void AddInputs(const proto::OpDesc& op, Node& node) {
    for (const auto& slot : op.inputs()) {
      const int index = node.info != nullptr ? IndexOf(node.schema().inputs, slot.parameter()) : 0;
      if (index == kNoSlot && Contains(node.schema().ignored_inputs, slot.parameter())) continue;
      for (const std::string& name : slot.arguments()) {
        if (name == kNoVariable) continue;
        if (index == kNoSlot)
          Fail(ErrorCode::kUnsupported, "the input ", slot.parameter(), " is not implemented");
        node.inputs[index].push_back(Read(name));
      }
    }
  }

  void AddAttrs(const proto::OpDesc& op, Node& node) {
    const OpSchema& schema = node.schema();
    for (const auto& attr : op.attrs()) {
      const int index = IndexOf(schema.attrs, attr.name());
      if (index == kNoSlot) {
        CheckUndeclared(attr, node);
      } else if (attr.type() != proto::VAR && attr.type() != proto::VARS) {
        node.attrs[attr.name()] = AttributeOf(attr);
      } else if (AttrBinder::TakesTensors(schema.attrs[index])) {
        std::vector<Var*>& sources = node.inputs[IndexOf(schema.inputs, attr.name())];
        if (attr.type() == proto::VAR) sources.push_back(Read(attr.var_name()));
        for (const std::string& name : attr.vars_name()) sources.push_back(Read(name));
      } else {
        Fail(ErrorCode::kUnsupported, "the attribute '", attr.name(),
             "' cannot come from a variable");
      }
    }
    const auto adapt = graph_.registry.contents().adapt_to_release;
    if (adapt != nullptr && node.info->is_built_in()) {
      adapt(program_.version().version(), node.type(), node.attrs);
    }
  }

  void CheckUndeclared(const proto::OpDesc::Attr& attr, const Node& node) {
    const auto is_harmless = graph_.registry.contents().is_harmless_attr;
    if (attr.name().starts_with("op_") || Contains(node.schema().ignored_attrs, attr.name()) ||
        (is_harmless != nullptr && is_harmless(attr.name(), AttributeOf(attr)))) {
      return;
    }
    if (warned_.emplace(node.type(), attr.name()).second) {
      Log(LogLevel::kWarning, node.type(), " has no attribute '", attr.name(),
          "', so it is ignored");
    }
  }

  static const AttrSchema* BlockAttr(const OpInfo* info) {
    if (info == nullptr) return nullptr;
    for (const AttrSchema& attr : info->schema().attrs) {
      if (attr.kind == AttrKind::kBlock) return &attr;
    }
    return nullptr;
  }

  // The variables that a block, or one inside it, writes but does not declare.
  const std::set<std::string_view>& OuterWrites(int64_t index, size_t depth) {
    OAR_ENFORCE(index >= 0 && index < program_.blocks_size(), "its sub-block is block ", index,
                ", but the program has ", program_.blocks_size(), " block(s)");
    OAR_ENFORCE(depth <= kMaxBlockDepth, "blocks are nested more than ", kMaxBlockDepth, " deep");
    const auto [entry, added] = outer_writes_.try_emplace(index);
    if (!added) return entry->second;
    std::set<std::string_view> names;
    const proto::BlockDesc& block = program_.blocks(static_cast<int>(index));
    for (const auto& op : block.ops()) {
      const OpInfo* info = graph_.registry.contents().Find(op.type());
      const AttrSchema* nested = BlockAttr(info);
      if (nested != nullptr) {
        const auto& inner = OuterWrites(IntAttr(op, nested->name), depth + 1);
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

  void AddBody(const proto::OpDesc& op, int64_t index, Node& node) {
    const std::set<std::string_view>& writes = OuterWrites(index, frames_.size());
    OAR_ENFORCE(!entered_[index], "its sub-block is block ", index,
                ", which contains this op or belongs to another");
    for (const auto& slot : op.outputs()) {
      for (const std::string& name : slot.arguments()) FindOrAdd(name);
    }
    std::vector<Binding*> carried;
    std::unordered_map<const Var*, Var*> states;
    for (const std::string_view name : writes) {
      Binding* binding = Find(name);
      Var* initial = binding != nullptr ? Current(name, *binding) : nullptr;
      if (binding == nullptr || (initial != nullptr && initial->is_array)) continue;
      node.carries.push_back({initial, states[initial] = Write(name, false)});
      carried.push_back(binding);
    }
    for (auto& slot : node.inputs) {
      for (Var*& var : slot) var = states.contains(var) ? states[var] : var;
    }
    node.body = std::make_unique<Block>();
    frames_.push_back({node.body.get()});
    Declare(program_.blocks(static_cast<int>(index)));
    AddOps(static_cast<int>(index));
    frames_.pop_back();
    for (size_t i = 0; i < carried.size(); ++i) {
      node.body->results.push_back(std::exchange(carried[i]->current, node.carries[i].state));
    }
  }

  void AddOutput(const std::string& name, Var* var) {
    if (var == nullptr) {
      std::vector<std::string> known;
      for (const auto& [other, binding] : frames_[0].names) {
        if (binding.current != nullptr) known.emplace_back(other);
      }
      std::sort(known.begin(), known.end());
      Fail(ErrorCode::kNotFound, "cannot fetch '", name, "': the program computes no such variable",
           Suggest(name, known));
    }
    if (var->is_array)
      Fail(ErrorCode::kUnsupported, "cannot fetch '", name, "': it is a tensor array");
    graph_.outputs.push_back(name);
    graph_.main.results.push_back(var);
  }

  void AddResults(const std::vector<std::string>& fetch) {
    for (const std::string& name : fetch) {
      Binding* binding = Find(name);
      AddOutput(name, binding != nullptr ? Current(name, *binding) : nullptr);
    }
    if (fetch.empty()) {
      for (const auto& [column, result] : fetched_) AddOutput(result.first, result.second);
    }
    for (const auto& [binding, var] : written_) {
      if (fetch.empty() && fetched_.empty() && binding->current == var && binding->unread) {
        AddOutput(var->label, var);
      }
    }
    for (const auto& [binding, var] : written_) {
      if (binding->current != var || binding->persistable < 0) continue;
      graph_.persistables[binding->persistable].result =
          static_cast<int>(graph_.main.results.size());
      graph_.main.results.push_back(var);
    }
  }

  const proto::ProgramDesc& program_;
  Graph& graph_;
  std::deque<Frame> frames_;  // From the main block to the one being read.
  std::vector<bool> entered_;
  bool has_feed_ops_ = false;
  std::multimap<int64_t, std::pair<std::string, Var*>> fetched_;
  std::vector<std::pair<Binding*, Var*>> written_;  // The main block's variables, in order.
  std::map<int64_t, std::set<std::string_view>> outer_writes_;
  std::set<std::pair<std::string, std::string>> warned_;
  std::map<std::string, std::string> hints_;
};

}  // namespace

void RefuseInternalOp(std::string_view type) {
  OAR_ENFORCE(!type.starts_with("oar."), "'", type, "' is internal to oar: no program may use it");
}

void BuildGraph(const proto::ProgramDesc& program, const std::vector<std::string>& fetch,
                Graph& graph) {
  GraphBuilder(program, graph).Build(fetch);
}

}  // namespace oar
