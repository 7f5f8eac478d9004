// Builds the ProgramDesc that a Paddle 3 program becomes.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "framework/formats/pir/program.h"

namespace oar::proto {
class ProgramDesc;
}

namespace oar::pir {

// What feed and fetch ops name on their far side. Paddle 3 leaves "feed" and "fetch" to its users.
inline constexpr char kFeedHolder[] = "%feed";
inline constexpr char kFetchHolder[] = "%fetch";

using Slots = std::map<std::string, std::vector<std::string>, std::less<>>;

struct LegacyOp {
  std::string type;
  Slots inputs;
  Slots outputs;
  Attributes attrs;
  Slots attrs_from_variables;
  int sub_block = -1;
};

class ProgramWriter {
 public:
  // Starts `program` with an empty block 0.
  explicit ProgramWriter(proto::ProgramDesc& program);

  int AddBlock(int parent);
  void Declare(int block, const std::string& name, const Type& type, bool is_weight = false);
  void Append(int block, const LegacyOp& op);

 private:
  proto::ProgramDesc& program_;
};

}  // namespace oar::pir
