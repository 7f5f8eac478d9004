// Reads a piece of text with a PP-OCR recogniser.
#pragma once

#include <string>
#include <vector>

#include "image.h"
#include "oar/session.h"

namespace ocr {

struct Reading {
  std::string text;
  float score = 0;  // The mean of its characters' probabilities.
};

class Recognizer {
 public:
  // `dictionary` is the file of characters that the model was trained with, one on each line.
  // Empty means those of PaddleOCR's English models.
  Recognizer(const std::string& folder, const std::string& dictionary);

  Reading Read(const Image& image, const Box& box);

 private:
  Reading Decode(const oar::Tensor& scores) const;

  oar::Model model_;
  oar::Session session_;
  std::vector<std::string> classes_;  // The text of each; the first is the blank.
};

}  // namespace ocr
