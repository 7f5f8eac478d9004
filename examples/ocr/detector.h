// Finds text with a PP-OCR detector.
#pragma once

#include <string>
#include <vector>

#include "image.h"
#include "oar/session.h"

namespace ocr {

using Line = std::vector<Box>;  // From left to right.

class Detector {
 public:
  explicit Detector(const std::string& folder);

  // From top to bottom. Each line has its own angle, which may be half a turn out.
  std::vector<Line> FindLines(const Image& image);

 private:
  oar::Model model_;
  oar::Session session_;
};

}  // namespace ocr
