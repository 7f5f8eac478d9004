// What Registry::BuiltIn() holds beside the ops.
#pragma once

#include <cstdint>
#include <string_view>

#include "oar/attribute.h"

namespace oar {

class Registry;

// See RegistryContents::is_harmless_attr.
bool IsBookkeepingAttr(std::string_view name, const Attribute& value);

// See RegistryContents::adapt_to_release.
void AdaptToRelease(int64_t release, std::string_view type, Attributes& attrs);

// The passes that speed up the nn family.
void AddNnPasses(Registry& registry);

}  // namespace oar
