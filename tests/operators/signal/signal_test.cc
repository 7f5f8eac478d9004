// What Paddle's recorded answers leave out: long and awkward lengths, edges, and refusals.
#include <gtest/gtest.h>

#include <complex>
#include <numbers>

#include "tests/support/op_tester.h"
#include "tests/support/test_program.h"

namespace oar::testing {
namespace {

using Value = std::complex<double>;
using enum DataType;

Tensor C64(const Dims& dims, std::initializer_list<Complex64> elements) {
  return Tensor::From(dims, elements);
}

Tensor TensorOf(DataType dtype, const Dims& dims, const std::vector<Value>& values) {
  Tensor tensor(dtype, dims);
  for (int64_t i = 0; i < tensor.numel(); ++i) {
    const Value value = values[i % values.size()];
    Number(Complex128{value.real(), value.imag()})
        .Store(static_cast<std::byte*>(tensor.mutable_raw()) + i * SizeOf(dtype), dtype);
  }
  return tensor;
}

std::vector<Value> Signal(int64_t length, bool is_real) {
  const Tensor parts = RandomTensor({2, length}, 1, kFloat64);
  std::vector<Value> signal(length);
  for (int64_t i = 0; i < length; ++i) {
    signal[i] = {parts.span<double>()[i], is_real ? 0 : parts.span<double>()[length + i]};
  }
  return signal;
}

// By the definition, scaled as "ortho" is.
std::vector<Value> Dft(const std::vector<Value>& signal) {
  const size_t length = signal.size();
  const auto points = static_cast<double>(length);
  std::vector<Value> spectrum(length);
  for (size_t k = 0; k < length; ++k) {
    for (size_t i = 0; i < length; ++i) {
      const double turns = static_cast<double>(i * k % length) / points;
      spectrum[k] += signal[i] * std::polar(1 / std::sqrt(points), -2 * std::numbers::pi * turns);
    }
  }
  return spectrum;
}

TEST(Fft, AgreesWithTheDefinitionAtAnyLength) {
  struct Precision {
    DataType real;
    DataType complex;
    double tolerance;
  };
  for (const int64_t length : {1, 2, 6, 31, 37, 74, 148, 400, 512, 1009}) {
    const std::vector<Value> signal = Signal(length, false);
    const std::vector<Value> real = Signal(length, true);
    const std::vector<Value> spectrum = Dft(signal);
    std::vector<Value> half = Dft(real);
    half.resize(length / 2 + 1);
    for (const auto& [part, complex, tolerance] :
         {Precision{kFloat32, kComplex64, 3e-6}, Precision{kFloat64, kComplex128, 1e-13}}) {
      // Enough rows for the longer transforms to be shared among threads.
      const Dims dims{5, length};
      const Tensor x = TensorOf(complex, dims, signal);
      const Tensor y = TensorOf(complex, dims, spectrum);
      const Tensor reals = TensorOf(part, dims, real);
      const Tensor side = TensorOf(complex, {5, length / 2 + 1}, half);
      Attributes attrs{{"axes", {-1}}, {"normalization", "ortho"}};
      ExpectOp({"fft_c2c", {{"X", x}}, attrs, {{"Out", y}}, tolerance});
      ExpectOp({"fft_r2c", {{"X", reals}}, attrs, {{"Out", side}}, tolerance});
      attrs["forward"] = false;
      ExpectOp({"fft_c2c", {{"X", y}}, attrs, {{"Out", x}}, tolerance});
      attrs["last_dim_size"] = length;
      ExpectOp({"fft_c2r", {{"X", side}}, attrs, {{"Out", reals}}, tolerance});
    }
  }
}

TEST(Fft, TakesALargePrimeLength) {
  constexpr int64_t kLength = 200'003;
  std::vector<Value> tone(kLength);
  for (int64_t i = 0; i < kLength; ++i) {
    tone[i] = std::polar(1.0, 2 * std::numbers::pi * static_cast<double>(7 * i) / kLength);
  }
  std::vector<Value> spike(kLength);
  spike[7] = 1;
  const OpCase op{"fft_c2c",
                  {{"X", TensorOf(kComplex128, {kLength}, tone)}},
                  {{"axes", {0}}, {"normalization", "forward"}}};
  ExpectTensor(RunOp(op)[0], TensorOf(kComplex128, {kLength}, spike), 1e-12);
}

TEST(Fft, FollowsShapesThatChange) {
  TestProgram program;
  program.Feed("x", Tensor(kFloat32, {1, 1}));
  program.Op("fft_r2c", {{"X", "x"}}, {{"Out", "y"}},
             {{"axes", {1}}, {"normalization", "ortho"}, {"onesided", false}});
  Session session(program.Load({.fetch = {"y"}}), {.threads = 3});
  for (const Dims& dims : {Dims{1, 8}, Dims{4, 8}, Dims{0, 5}, Dims{2, 8}, Dims{2, 41}}) {
    const std::vector<Value> signal = Signal(dims[1], true);
    program.feeds[0].tensor = TensorOf(kFloat32, dims, signal);
    ExpectTensor(session.Run(program.feeds)[0], TensorOf(kComplex64, dims, Dft(signal)), 1e-5);
  }
}

TEST(Fft, RefusesWhatItCannotTransform) {
  const Tensor x(kComplex64, {2, 1});
  ExpectOpFails({"fft_c2c", {{"X", x}}, {{"axes", Attribute()}}}, "must not be empty");
  ExpectOpFails({"fft_c2c", {{"X", x}}, {{"axes", {1, -1}}}}, "axis -1 twice");
  ExpectOpFails({"fft_c2c", {{"X", x}}, {{"axes", {2}}}}, "axis 2");
  ExpectOpFails({"fft_c2r", {{"X", x}}, {{"axes", {1}}}}, "points, not 0");
  ExpectOpFails({"fft_c2r", {{"X", x}}, {{"axes", {0}}, {"last_dim_size", 4}}}, "needs 3 points");
  ExpectOpFails({"fft_r2c", {{"X", F32({2, 0}, {})}}, {{"axes", {1}}}}, "points, not 0");
  ExpectOpFails({"fft_r2c", {{"X", I64({1}, {1})}}, {{"axes", {0}}}}, "int64");
}

TEST(Stft, KeepsBothSidesIfAsked) {
  const std::vector<NamedTensor> inputs{{"X", F32({1, 5}, {1, 2, 3, 4, 5})},
                                        {"Window", F32({4}, {1, 1, 0, 0})}};
  const Tensor spectra =
      C64({1, 4, 2}, {{3, 0}, {5, 0}, {1, -2}, {2, -3}, {-1, 0}, {-1, 0}, {1, 2}, {2, 3}});
  ExpectOp({"stft",
            inputs,
            {{"n_fft", 4}, {"hop_length", 1}, {"onesided", false}},
            {{"Out", spectra}},
            1e-6});
  ExpectOpFails({"stft", inputs, {{"n_fft", 3}, {"hop_length", 1}}}, "Window must be float32 [3]");
}

TEST(Frames, HaveEdges) {
  const Tensor x = F32({3}, {1, 2, 3});
  ExpectOps({
      {"frame",
       {{"X", x}},
       {{"frame_length", 2}, {"hop_length", INT32_MAX}},
       {{"Out", F32({2, 1}, {1, 2})}}},
      {"frame",
       {{"X", F32({0, 3}, {})}},
       {{"frame_length", 2}, {"hop_length", 1}},
       {{"Out", F32({0, 2, 2}, {})}}},
      {"overlap_add", {{"X", F32({3, 0}, {})}}, {{"hop_length", 1}}, {{"Out", F32({2}, {0, 0})}}},
  });
  ExpectOpFails({"frame", {{"X", x}}, {{"frame_length", 4}, {"hop_length", 1}}}, "longer than");
  ExpectOpFails({"frame", {{"X", x}}, {{"frame_length", 1}, {"hop_length", 0}}}, "hop_length");
  ExpectOpFails({"overlap_add", {{"X", x}}, {{"hop_length", 1}}}, "at least two axes");
  ExpectOpFails({"overlap_add", {{"X", F32({1, 1}, {1})}}, {{"hop_length", 2}}}, "leave gaps");
}

TEST(ComplexNumbers, SurviveExtremeValues) {
  const Tensor large = C64({1}, {{3e30F, 4e30F}});
  ExpectOps({
      {"abs", {{"X", large}}, {}, {{"Out", F32({1}, {5e30F})}}, 1e-6},
      {"elementwise_div", {{"X", large}, {"Y", large}}, {}, {{"Out", C64({1}, {{1, 0}})}}, 1e-6},
      {"sqrt", {{"X", C64({2}, {{-4, 0}, {0, 0}})}}, {}, {{"Out", C64({2}, {{0, 2}, {0, 0}})}}},
      {"tanh", {{"X", C64({1}, {{200, 1}})}}, {}, {{"Out", C64({1}, {{1, 0}})}}, 1e-6},
  });
  ExpectOpFails({"as_complex", {{"X", F32({3}, {1, 2, 3})}}}, "[..., 2]");
  ExpectOpFails({"complex", {{"X", F32({1}, {1})}, {"Y", F64({1}, {1})}}}, "Y is float64");
}

TEST(ComplexNumbers, PassThroughOtherFamiliesOps) {
  const Tensor x = C64({2}, {{1, 2}, {0, 1}});
  const Tensor y = C64({2}, {{3, 0}, {0, 1}});
  const Tensor inner = C64({}, {{2, 6}});
  ExpectOps({
      {"dot", {{"X", x}, {"Y", y}}, {}, {{"Out", inner}}},
      {"einsum", {{"Operands", x}, {"Operands", y}}, {{"equation", "i,i->"}}, {{"Out", inner}}},
      {"sum", {{"X", x}, {"X", y}}, {}, {{"Out", C64({2}, {{4, 2}, {0, 2}})}}},
      {"where", {{"Condition", Bool({1}, {false})}, {"X", x}, {"Y", y}}, {}, {{"Out", y}}},
      {"elementwise_mul",
       {{"X", x}, {"Y", F32({1}, {2})}},
       {},
       {{"Out", C64({2}, {{2, 4}, {0, 2}})}}},
      {"elementwise_sub",
       {{"X", F32({2}, {1, 2})}, {"Y", x}},
       {},
       {{"Out", C64({2}, {{0, -2}, {2, -1}})}}},
  });
  ExpectOpFails({"elementwise_add", {{"X", x}, {"Y", F64({1}, {2})}}}, "must have one dtype");
  ExpectOpFails({"scale", {{"X", x}, {"ScaleTensor", C64({1}, {{0, 1}})}}}, "must be real");
}

}  // namespace
}  // namespace oar::testing
