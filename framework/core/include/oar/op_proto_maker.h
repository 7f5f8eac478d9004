// How an op declares its slots and attributes. The framework checks presence, arity, types and
// ranges from these declarations, and fills in the members before it calls InferShape.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "oar/operands.h"

namespace oar {

struct OpSchema;

class OAR_API InputMaker {
 public:
  InputMaker& Optional();
  // The kernel reads no elements: only the dtype, dims and LoD matter.
  InputMaker& ShapeOnly();
  // The kernel reads the elements on the host, whatever its place.
  InputMaker& OnHost();
  // InferShape reads the elements, on the host.
  InputMaker& DecidesShape();
  // Its dtype picks the kernel. The default is the first input, or else the first output.
  InputMaker& SelectsKernel();
  // It may be a variable that nothing has written yet, such as a branch that was not taken.
  InputMaker& MayBeUnset();
  InputMaker& MayBeArray();

 private:
  friend class OpProtoMaker;
  InputMaker(OpSchema& schema, size_t slot) : schema_(schema), slot_(slot) {}
  OpSchema& schema_;
  size_t slot_;
};

class OAR_API OutputMaker {
 public:
  // A program may leave it out, and it is left out when nothing reads it.
  OutputMaker& Optional();
  // Optional, and not among a program's results unless it is asked for.
  OutputMaker& Intermediate();
  // Its bytes are those of `input`. The kernel copies them, but an optimised plan shares them.
  OutputMaker& ViewOf(const In& input);
  // It may take the memory of `input`, if that is the same size and is not needed again.
  OutputMaker& MayOverwrite(const In& input);
  // The data decides its dims: InferShape leaves them kUnknown, and the kernel calls Resize.
  OutputMaker& SizedByKernel();
  OutputMaker& SelectsKernel();
  OutputMaker& MayBeArray();

 private:
  friend class OpProtoMaker;
  OutputMaker(OpSchema& schema, size_t slot) : schema_(schema), slot_(slot) {}
  OpSchema& schema_;
  size_t slot_;
};

class OAR_API AttrMaker {
 public:
  // Without this, the default is the value that the member starts with.
  AttrMaker& Required();
  // Bounds on a number, or on each number of a list, as the program states it.
  AttrMaker& InRange(double lowest, double highest);
  // For an IntList or a Scalar: an input slot that overrides the attribute. The first named wins.
  AttrMaker& OrInput(std::string_view slot);

 private:
  friend class OpProtoMaker;
  AttrMaker(OpSchema& schema, size_t attr) : schema_(schema), attr_(attr) {}
  OpSchema& schema_;
  size_t attr_;
};

// Passed to an op's Make. Each `member` must be a part of that op.
class OAR_API OpProtoMaker {
 public:
  using Names = std::initializer_list<std::string_view>;
  using Text = std::string_view;

  explicit OpProtoMaker(OpSchema& schema) : schema_(schema) {}

  void AddComment(Text comment);

  InputMaker AddInput(In& member, Text name, Text comment);
  InputMaker AddInput(std::vector<In>& member, Text name, Text comment);
  OutputMaker AddOutput(Out& member, Text name, Text comment);
  OutputMaker AddOutput(std::vector<Out>& member, Text name, Text comment);

  AttrMaker AddAttr(bool& member, Text name, Text comment);
  AttrMaker AddAttr(int& member, Text name, Text comment);
  AttrMaker AddAttr(int64_t& member, Text name, Text comment);
  AttrMaker AddAttr(float& member, Text name, Text comment);
  AttrMaker AddAttr(double& member, Text name, Text comment);
  AttrMaker AddAttr(std::string& member, Text name, Text comment);
  AttrMaker AddAttr(DataType& member, Text name, Text comment);  // Negative is kUndefined.
  AttrMaker AddAttr(std::vector<int64_t>& member, Text name, Text comment);
  AttrMaker AddAttr(std::vector<double>& member, Text name, Text comment);
  AttrMaker AddAttr(std::vector<Number>& member, Text name, Text comment);
  AttrMaker AddAttr(std::vector<std::string>& member, Text name, Text comment);
  AttrMaker AddAttr(IntList& member, Text name, Text comment);
  AttrMaker AddAttr(Scalar& member, Text name, Text comment);
  void AddAttr(SubBlock& member, Text name, Text comment);

  // A string attribute that picks an enumerator: choice i stands for the one numbered i. Spellings
  // of the same choice are joined with a bar, as in "NCHW|AnyLayout".
  template <class Enum>
  AttrMaker AddEnum(Enum& member, Text name, Text comment, Names choices) {
    static_assert(std::is_enum_v<Enum> && sizeof(Enum) == sizeof(int));
    return AddChoice(&member, name, comment, choices);
  }

  // Parts of Paddle's op that cannot change a result here, such as those that serve training.
  void IgnoreInputs(Names slots);
  void IgnoreOutputs(Names slots);
  void IgnoreAttrs(Names attrs);
  // An attribute that would change the result, and that is implemented for `value` alone.
  void FixAttr(Text name, const Attribute& value);

  // Equal inputs need not give equal outputs, so the op is never computed ahead of a run.
  void Impure();

 private:
  friend void AddTrait(OpProtoMaker& maker, const void* tag, const void* member);
  AttrMaker AddChoice(void* member, Text name, Text comment, Names choices);

  OpSchema& schema_;
};

}  // namespace oar
