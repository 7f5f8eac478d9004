// Between the protobuf descriptors and the framework's own types.
#pragma once

#include "framework/core/op_info.h"
#include "oar/variable_info.h"
#include "proto/oar_framework.pb.h"

namespace oar {

// Not for VAR and VARS attributes, which name variables.
Attribute AttributeOf(const proto::OpDesc::Attr& attr);
// Stores `value` under the type that Paddle expects for this attribute.
void WriteAttribute(const AttrSchema& schema, const Attribute& value, proto::OpDesc::Attr& attr);

// The dtype is kUndefined if the variable is declared by its kind alone.
VariableInfo DeclarationOf(const proto::VarDesc& var);

}  // namespace oar
