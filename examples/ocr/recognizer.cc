#include "recognizer.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <utility>

namespace ocr {
namespace {

constexpr Normalization kNormalization = {{0.5F, 0.5F, 0.5F}, {0.5F, 0.5F, 0.5F}};
constexpr int64_t kUsualHeight = 48;  // From PP-OCRv3 on, for a model that declares none.

std::vector<std::string> ReadClasses(const std::string& dictionary) {
  std::vector<std::string> classes = {""};
  if (dictionary.empty()) {
    for (char letter = '0'; letter <= '~'; ++letter) classes.emplace_back(1, letter);
    for (char letter = '!'; letter <= '/'; ++letter) classes.emplace_back(1, letter);
    classes.emplace_back(" ");
  } else {
    std::ifstream file(dictionary);
    OAR_ENFORCE(file, "cannot read the dictionary ", dictionary);
    for (std::string line; std::getline(file, line);) {
      classes.push_back(line.substr(0, line.find('\r')));
    }
  }
  classes.emplace_back(" ");  // Most models have this last class, beyond their dictionary.
  return classes;
}

}  // namespace

Recognizer::Recognizer(const std::string& folder, const std::string& dictionary)
    : model_(oar::Model::Load(folder)), session_(model_), classes_(ReadClasses(dictionary)) {
  OAR_ENFORCE(model_.inputs().size() == 1 && model_.inputs()[0].dims.rank() == 4 &&
                  !model_.outputs().empty(),
              folder, " is not a text recogniser, which takes one image");
}

Reading Recognizer::Read(const Image& image, const Box& box) {
  const oar::VariableInfo& input = model_.inputs()[0];
  const int64_t rows = input.dims[2] == oar::kUnknown ? kUsualHeight : input.dims[2];
  const int64_t columns =
      std::max<int64_t>(rows / 2, std::lround(static_cast<double>(rows) * box.width / box.height));
  return Decode(session_.Run({{input.name, image.Cut(box, rows, columns, kNormalization)}})[0]);
}

// Takes the best class at each step of [1, steps, classes], and drops the repeats.
Reading Recognizer::Decode(const oar::Tensor& scores) const {
  const int64_t classes = scores.dims()[-1];
  OAR_ENFORCE(classes == std::ssize(classes_) || classes == std::ssize(classes_) - 1,
              "the recogniser has ", classes, " classes, but the dictionary gives it ",
              classes_.size(), "; name the one that it was trained with");
  std::string text;
  float total = 0;
  float count = 0;
  int64_t previous = 0;
  for (int64_t start = 0; start < scores.numel(); start += classes) {
    const std::span<const float> step = scores.span<float>().subspan(start, classes);
    const int64_t best = std::max_element(step.begin(), step.end()) - step.begin();
    if (best == std::exchange(previous, best) || best == 0) continue;
    text += classes_[best];
    total += step[best];
    ++count;
  }
  text.erase(text.find_last_not_of(' ') + 1);
  return {text.erase(0, text.find_first_not_of(' ')), total / std::max(count, 1.0F)};
}

}  // namespace ocr
