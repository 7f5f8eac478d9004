// A sum of convolutions of the same images, such as 7x7 + 7x1 + 1x7, becomes one convolution.
//
// One of them must have every tap of the others. The new layer then costs what that one did, and
// no output meets an input that it did not meet before: a NaN spreads no further.
#include <algorithm>
#include <functional>

#include "operators/nn/conv.h"
#include "operators/optimizer/fusions/linear_layers.h"
#include "operators/register.h"

namespace oar::optimizer {
namespace {

// SAME padding is left out, since only a run can tell where it puts the taps.
bool IsBranch(const Node& node) {
  return IsFoldableConv(node) && node.As<Conv2D>()->window.padding != WindowAttrs::Padding::kSame;
}

// Which tap of `large` reads what this tap of `small` does. None unless that holds for every output
// of images of every size.
std::optional<int64_t> SameTap(const WindowAxis& large, const WindowAxis& small, int64_t tap) {
  const int64_t offset = small.Source(0, tap) + large.before;
  if (large.stride != small.stride ||
      large.before + large.after - large.extent() != small.before + small.after - small.extent() ||
      offset < 0 || offset >= large.extent() || offset % large.dilation != 0) {
    return {};
  }
  return offset / large.dilation;
}

// The same for all taps of a filter. Empty unless `large` has them all, on the same channels.
std::vector<int64_t> SameTaps(const Node& large, const Node& small) {
  const Conv2D& to = *large.As<Conv2D>();
  const Conv2D& from = *small.As<Conv2D>();
  if (large.Input("Input") != small.Input("Input") || to.groups != from.groups ||
      to.filter.dims().Slice(0, 2) != from.filter.dims().Slice(0, 2)) {
    return {};
  }
  const auto& [rows, columns] = from.geometry.window;
  std::vector<int64_t> taps;
  for (int64_t tap = 0; tap < rows.size * columns.size; ++tap) {
    const auto y = SameTap(to.geometry.window.rows, rows, tap / columns.size);
    const auto x = SameTap(to.geometry.window.columns, columns, tap % columns.size);
    if (!y || !x) return {};
    taps.push_back(*y * to.geometry.window.columns.size + *x);
  }
  return taps;
}

// Adds a filter to one that has its `taps`.
void AddFilter(const LinearMap& small, const std::vector<int64_t>& taps, LinearMap& large) {
  const size_t pairs = small.matrix.size() / taps.size();
  const size_t large_taps = large.matrix.size() / pairs;
  for (size_t pair = 0; pair < pairs; ++pair) {
    for (size_t tap = 0; tap < taps.size(); ++tap)
      large.matrix[pair * large_taps + taps[tap]] += small.matrix[pair * taps.size() + tap];
  }
  large.shift.resize(std::max(large.shift.size(), small.shift.size()));
  for (size_t i = 0; i < small.shift.size(); ++i) large.shift[i] += small.shift[i];
}

// Whether it adds two tensors of images, neither of them a bias.
bool AddsImages(const Node* node) {
  const auto is_images = [](const Var* var) {
    return IsFloat32(var) && var->dims.rank() == 4 && !IsWeight(var);
  };
  return Is(node, trait::Elementwise::kAdd) && is_images(node->Input("X")) &&
         is_images(node->Input("Y"));
}

// Whether the one op that reads `var` adds it to something else.
bool IsOnlyAdded(const Uses& uses, const Var* var) {
  const Node* reader = SoleReader(uses, var);
  return AddsImages(reader) && reader->Input("X") != reader->Input("Y");
}

// A sum of any number of terms, however the program brackets them.
struct SumOfImages {
  SumOfImages(const Uses& uses, const Node& last) : additions{&last} {
    for (size_t i = 0; i < additions.size(); ++i) {
      for (Var* var : {additions[i]->Input("X"), additions[i]->Input("Y")}) {
        if (AddsImages(uses.Writer(var)) && IsOnlyAdded(uses, var)) {
          additions.push_back(uses.Writer(var));
        } else {
          terms.push_back(var);
        }
      }
    }
  }

  Nodes additions;
  std::vector<Var*> terms;
};

struct Branch {
  Var* term;
  const Node* conv;
  Match match;
};

// The terms that are convolutions, from the most taps to the fewest.
std::vector<Branch> BranchesOf(const SumOfImages& sum, const Convolution& layer, const Uses& uses) {
  std::vector<Branch> branches;
  for (Var* term : sum.terms) {
    if (uses.Writer(term) == nullptr || !IsOnlyAdded(uses, term)) continue;
    if (const auto match = Match::Find(layer.pattern(), *uses.Writer(term), uses))
      branches.push_back({term, layer.conv(*match), *match});
  }
  std::ranges::stable_sort(branches, std::greater(), [](const Branch& branch) {
    return branch.conv->As<Conv2D>()->geometry.window.taps();
  });
  return branches;
}

// Merges into the first branch the others that it covers, and replaces the sum. Returns whether
// there were any.
bool MergeIntoFirst(Rewrite& m, SumOfImages sum, const Convolution& layer,
                    std::span<const Branch> branches) {
  const Branch& first = branches[0];
  std::optional<LinearMap> merged;
  for (const Branch& branch : branches.subspan(1)) {
    const std::vector<int64_t> taps = SameTaps(*first.conv, *branch.conv);
    const auto map = taps.empty() ? std::nullopt : layer.Fold(branch.match, m.uses());
    if (!map) continue;
    if (!merged) merged = layer.Fold(first.match, m.uses());
    if (!merged) return false;
    AddFilter(*map, taps, *merged);
    m.AlsoReplace(branch.match.nodes());
    std::erase(sum.terms, branch.term);
  }
  if (!merged) return false;
  m.AlsoReplace(sum.additions);
  m.AlsoReplace(first.match.nodes());
  std::erase(sum.terms, first.term);
  Var* result = Convolution::AddLike(m, *first.conv, first.conv->Input("Input"), *merged);
  for (Var* term : sum.terms) result = m.Add("elementwise_add", {{"X", {result}}, {"Y", {term}}});
  m.ReplaceBy(result);
  return true;
}

Fusion ParallelBranches() {
  const Convolution layer(Any(IsFloat32), IsBranch);
  return {Op([](const Node& node) { return AddsImages(&node); }, {}), [=](Rewrite& m) {
            if (IsOnlyAdded(m.uses(), m.result())) return;  // The sum goes on.
            const SumOfImages sum(m.uses(), *m.nodes()[0]);
            const std::vector<Branch> branches = BranchesOf(sum, layer, m.uses());
            for (size_t i = 0; i + 1 < branches.size(); ++i) {
              if (MergeIntoFirst(m, sum, layer, std::span(branches).subspan(i))) return;
            }
          }};
}

}  // namespace

OAR_REGISTER(registry) { AddFusion(registry, ParallelBranches); }

}  // namespace oar::optimizer
