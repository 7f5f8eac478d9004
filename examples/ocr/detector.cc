#include "detector.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace ocr {
namespace {

// PaddleOCR's defaults.
constexpr Normalization kNormalization = {{0.485F, 0.456F, 0.406F}, {0.229F, 0.224F, 0.225F}};
constexpr double kLongestSide = 960;
constexpr int64_t kSideMultiple = 32;
constexpr float kTextScore = 0.3F;    // A pixel above it is text,
constexpr double kRegionScore = 0.6;  // and a region needs this on average.
constexpr double kGrowth = 1.5;       // The model marks only the core of each line.

constexpr size_t kFewestPixels = 9;
// The core often stops short of a full stop or comma, so the ends of a line grow by more.
constexpr double kEndGrowth = 1.5;

struct Point {
  double x;
  double y;

  // In the axes of something that is turned by `angle`.
  Point Along(double angle) const {
    return {x * std::cos(angle) + y * std::sin(angle), y * std::cos(angle) - x * std::sin(angle)};
  }
};

// The connected regions of text in a map of [1, 1, rows, columns], as points of the image.
std::vector<std::vector<Point>> FindRegions(const oar::Tensor& map, const Image& image) {
  const int64_t rows = map.dims()[2];
  const int64_t columns = map.dims()[3];
  std::vector<float> scores(map.span<float>().begin(), map.span<float>().end());
  std::vector<std::vector<Point>> regions;
  for (int64_t seed = 0; seed < rows * columns; ++seed) {
    if (!(scores[seed] > kTextScore)) continue;
    std::vector<Point> region;
    double total = 0;
    for (std::vector<int64_t> pending = {seed}; !pending.empty();) {
      const int64_t at = pending.back();
      pending.pop_back();
      if (!(scores[at] > kTextScore)) continue;
      total += std::exchange(scores[at], 0.0F);
      const int64_t row = at / columns;
      const int64_t column = at % columns;
      region.push_back(
          {(static_cast<double>(column) + 0.5) * image.width() / static_cast<double>(columns),
           (static_cast<double>(row) + 0.5) * image.height() / static_cast<double>(rows)});
      if (column > 0) pending.push_back(at - 1);
      if (column + 1 < columns) pending.push_back(at + 1);
      if (row > 0) pending.push_back(at - columns);
      if (row + 1 < rows) pending.push_back(at + columns);
    }
    if (region.size() >= kFewestPixels &&
        total > kRegionScore * static_cast<double>(region.size())) {
      regions.push_back(std::move(region));
    }
  }
  return regions;
}

// The second moments of points about their centre, which tell how they lie.
struct Spread {
  double across = 0;
  double diagonal = 0;
  double total = 0;

  void Add(const std::vector<Point>& region) {
    Point centre{0, 0};
    const auto count = static_cast<double>(region.size());
    for (const Point& point : region)
      centre = {centre.x + point.x / count, centre.y + point.y / count};
    for (const Point& point : region) {
      const Point offset{point.x - centre.x, point.y - centre.y};
      across += offset.x * offset.x - offset.y * offset.y;
      diagonal += 2 * offset.x * offset.y;
      total += offset.x * offset.x + offset.y * offset.y;
    }
  }

  double angle() const { return std::atan2(diagonal, across) / 2; }
  // At least twice as long as wide. A single letter has no direction of its own.
  bool is_long() const { return std::hypot(across, diagonal) > 0.6 * total; }
};

Box Enclose(const std::vector<Point>& region, double angle) {
  Point low = region[0].Along(angle);
  Point high = low;
  for (const Point& point : region) {
    const Point turned = point.Along(angle);
    low = {std::min(low.x, turned.x), std::min(low.y, turned.y)};
    high = {std::max(high.x, turned.x), std::max(high.y, turned.y)};
  }
  const double width = high.x - low.x + 1;
  const double height = high.y - low.y + 1;
  const double growth = kGrowth * width * height / (width + height);
  const Point centre = Point{(low.x + high.x) / 2, (low.y + high.y) / 2}.Along(-angle);
  return {centre.x, centre.y, width + kEndGrowth * growth, height + growth, angle};
}

// Whether `box` continues the line that starts with `first`.
bool AreInLine(const Box& first, const Box& box) {
  constexpr double kLargestBend = 0.1;
  const Point offset = Point{box.x - first.x, box.y - first.y}.Along(first.angle);
  return std::abs(box.angle - first.angle) < kLargestBend && std::abs(offset.y) <= box.height / 2;
}

std::vector<Line> InReadingOrder(std::vector<Box> boxes, double page_angle) {
  const auto centre = [](const Box& box, double angle) { return Point{box.x, box.y}.Along(angle); };
  std::sort(boxes.begin(), boxes.end(), [&](const Box& a, const Box& b) {
    return centre(a, page_angle).y < centre(b, page_angle).y;
  });
  std::vector<Line> lines;
  for (const Box& box : boxes) {
    const auto line = std::find_if(lines.begin(), lines.end(),
                                   [&box](const Line& each) { return AreInLine(each[0], box); });
    (line == lines.end() ? lines.emplace_back() : *line).push_back(box);
  }
  for (Line& line : lines) {
    std::sort(line.begin(), line.end(), [&, angle = line[0].angle](const Box& a, const Box& b) {
      return centre(a, angle).x < centre(b, angle).x;
    });
  }
  return lines;
}

}  // namespace

Detector::Detector(const std::string& folder) : model_(oar::Model::Load(folder)), session_(model_) {
  OAR_ENFORCE(
      model_.inputs().size() == 1 && !model_.outputs().empty() &&
          model_.outputs()[0].dims.Matches({oar::kUnknown, 1, oar::kUnknown, oar::kUnknown}),
      folder, " is not a text detector, which turns an image into a map of one channel");
}

std::vector<Line> Detector::FindLines(const Image& image) {
  const double width = image.width();
  const double height = image.height();
  const double scale = std::min(1.0, kLongestSide / std::max(width, height));
  const auto fitted = [scale](double side) {
    return std::max<int64_t>(1, std::lround(side * scale / kSideMultiple)) * kSideMultiple;
  };
  const oar::Tensor page = image.Cut({width / 2, height / 2, width, height}, fitted(height),
                                     fitted(width), kNormalization);
  const auto regions = FindRegions(session_.Run({{model_.inputs()[0].name, page}})[0], image);

  Spread whole;
  for (const std::vector<Point>& region : regions) whole.Add(region);
  const double page_angle = whole.is_long() && whole.across > 0 ? whole.angle() : 0;
  std::vector<Box> boxes;
  for (const std::vector<Point>& region : regions) {
    Spread own;
    own.Add(region);
    boxes.push_back(Enclose(region, own.is_long() ? own.angle() : page_angle));
  }
  return InReadingOrder(std::move(boxes), page_angle);
}

}  // namespace ocr
