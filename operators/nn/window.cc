#include "operators/nn/window.h"

namespace oar {

WindowAxis WindowAttrs::ResolveAxis(size_t index, int64_t input, int64_t size) const {
  WindowAxis axis{size, strides[index], dilations[index]};
  if (padding == Padding::kExplicit) {
    const bool symmetric = paddings.size() == strides.size();
    axis.before = paddings[symmetric ? index : 2 * index];
    axis.after = paddings[symmetric ? index : 2 * index + 1];
  } else if (padding == Padding::kSame) {
    axis.dilation = 1;  // Paddle drops the dilation here.
    if (input > 0 && size > 0) {
      const int64_t total = std::max<int64_t>(size - 1 - (input - 1) % axis.stride, 0);
      axis.before = total / 2;
      axis.after = total - axis.before;
    }
  }
  return axis;
}

int64_t WindowAxis::extent() const { return AddDims(MultiplyDims(size - 1, dilation), 1); }

int64_t WindowAxis::OutputSize(int64_t input, bool round_up) const {
  if (input < 0 || size < 0) return kUnknown;
  // Paddle's division rounds towards 0, so a window may overhang by less than a stride.
  const int64_t count = (input + before + after - extent() + (round_up ? stride - 1 : 0)) / stride;
  OAR_ENFORCE(count >= 0 || input == 0, "a window of ", extent(), " does not fit an input of ",
              input, " with paddings of ", before, " and ", after);
  return std::max<int64_t>(count + 1, 0);
}

int64_t WindowAxis::InputSize(int64_t output) const {
  if (output < 0 || size < 0) return kUnknown;
  if (output == 0) return 0;
  const int64_t padded = MultiplyDims(output - 1, stride) + extent();
  OAR_ENFORCE(padded > before + after, "paddings of ", before, " and ", after,
              " leave nothing of a result of ", padded);
  return padded - before - after;
}

void WindowAttrs::Make(OpProtoMaker& maker) {
  maker.AddAttr(strides, "strides", "The window's step down and across.").InRange(1, INT32_MAX);
  maker.AddAttr(paddings, "paddings", "Rows and columns, or top, bottom, left and right.")
      .InRange(0, INT32_MAX);
  maker.AddEnum(
      padding, "padding_algorithm",
      "EXPLICIT uses `paddings`, SAME gives a window for each stride, VALID pads nothing.",
      {"EXPLICIT", "SAME", "VALID"});
}

Window WindowAttrs::Resolve(const ImageShape& input, int64_t rows, int64_t columns) const {
  OAR_ENFORCE(strides.size() == 2, "strides must have 2 values, not ", Attribute(strides));
  OAR_ENFORCE(dilations.size() == 2, "dilations must have 2 values, not ", Attribute(dilations));
  OAR_ENFORCE(paddings.size() == 2 || paddings.size() == 4,
              "paddings must have 2 or 4 values, not ", Attribute(paddings));
  OAR_ENFORCE(rows != 0 && columns != 0, "a window of ", rows, " by ", columns, " is empty");
  return {ResolveAxis(0, input.height, rows), ResolveAxis(1, input.width, columns)};
}

void TransposedSize::Make(OpProtoMaker& maker) {
  maker.AddAttr(output_padding, "output_padding", "What to add at the far end of each axis.")
      .InRange(0, INT32_MAX);
  maker.AddAttr(output_size, "output_size", "The size wanted; beats output_padding.");
}

int64_t TransposedSize::Along(const WindowAxis& axis, int index, int axes, int64_t input) const {
  const int64_t least = axis.InputSize(input);
  if (!output_size.known()) return kUnknown;
  if (!output_size.empty()) {
    OAR_ENFORCE(output_size.size() == axes, "output_size must have ", axes, " values, not ",
                output_size.size());
    const int64_t size = output_size[index];
    OAR_ENFORCE(size >= 0, "output_size holds ", size, ", which is negative");
    OAR_ENFORCE(least < 0 || (size >= least && size < least + axis.stride), "output_size holds ",
                size, " where it must be from ", least, " to ", least + axis.stride - 1);
    return size;
  }
  if (output_padding.empty()) return least;
  OAR_ENFORCE(std::ssize(output_padding) == axes &&
                  output_padding[index] < std::max(axis.stride, axis.dilation),
              "output_padding must be ", axes, " values, each below its stride or dilation, not ",
              Attribute(output_padding));
  return AddDims(least, output_padding[index]);
}

}  // namespace oar
