// Prints the lines of text in a picture.
#include <cmath>
#include <iostream>
#include <numbers>

#include "detector.h"
#include "recognizer.h"

namespace {

constexpr std::string_view kUsage = R"(Usage: ocr DETECTOR RECOGNIZER IMAGE [DICTIONARY]

Prints the lines of text in IMAGE, a PNG or JPEG file. DETECTOR and RECOGNIZER are the folders of
two PP-OCR inference models. DICTIONARY is the recogniser's file of characters; the English models
need none. A line that cannot be read is reported instead, and the exit status is then 1.
)";

constexpr float kLeastScore = 0.85F;

// A line is as good as its pieces are on average.
ocr::Reading Read(ocr::Recognizer& recognizer, const ocr::Image& image, const ocr::Line& line) {
  ocr::Reading whole;
  for (const ocr::Box& box : line) {
    const ocr::Reading piece = recognizer.Read(image, box);
    whole.text += whole.text.empty() || piece.text.empty() ? piece.text : " " + piece.text;
    whole.score += piece.score / static_cast<float>(line.size());
  }
  return whole;
}

ocr::Line UpsideDown(const ocr::Line& line) {
  ocr::Line turned(line.rbegin(), line.rend());
  for (ocr::Box& box : turned) box.angle += std::numbers::pi;
  return turned;
}

// Returns whether every line could be read.
bool PrintLines(ocr::Detector& detector, ocr::Recognizer& recognizer, const ocr::Image& image) {
  bool is_whole = true;
  for (const ocr::Line& line : detector.FindLines(image)) {
    const ocr::Reading upright = Read(recognizer, image, line);
    const ocr::Reading turned = Read(recognizer, image, UpsideDown(line));
    // Some text, such as 609, reads well either way up.
    const ocr::Reading& best = turned.score > upright.score + 0.05F ? turned : upright;
    if (best.score >= kLeastScore) {
      std::cout << best.text << '\n';
    } else {
      std::cerr << "ocr: cannot read the line at " << std::lround(line[0].x) << ", "
                << std::lround(line[0].y) << '\n';
      is_whole = false;
    }
  }
  return is_whole;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4 && argc != 5) {
    const bool is_asked_for = argc == 2 && std::string_view(argv[1]) == "--help";
    (is_asked_for ? std::cout : std::cerr) << kUsage;
    return is_asked_for ? 0 : 2;
  }
  try {
    ocr::Detector detector(argv[1]);
    ocr::Recognizer recognizer(argv[2], argc == 5 ? argv[4] : "");
    return PrintLines(detector, recognizer, ocr::Image(argv[3])) ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << "ocr: " << error.what() << '\n';
    return 1;
  }
}
