// A projection commutes with a resize, and has fewer pixels to work on before one that enlarges.
// Where the resized images are first joined with others, each part is projected and the results are
// summed.
#include <algorithm>
#include <functional>

#include "operators/nn/interpolate.h"
#include "operators/optimizer/fusions/linear_layers.h"
#include "operators/register.h"

namespace oar::optimizer {
namespace {

// Where only a run can tell, a size that is taken from a tensor is assumed to be the larger, as it
// is in decoders and feature pyramids. If it is not, only time is lost.
bool Enlarges(const Interpolate& resize) {
  const Dims before = resize.x.dims().Slice(2, 4);
  const Dims after = resize.out.dims().Slice(2, 4);
  if (before.known() && after.known()) return after.numel() >= 2 * before.numel();
  if (resize.out_size || !resize.size_tensors.empty()) return !after.known();
  if (!resize.v2) return resize.scale >= 2;
  return !resize.scale_tensor && !resize.scales.empty() && std::ranges::min(resize.scales) >= 2;
}

bool HasOnlyProjections(const Uses& uses, const Var* var) {
  constexpr size_t kMostReaders = 4;
  return uses.Readers(var).size() <= kMostReaders &&
         std::ranges::all_of(uses.Readers(var), [var](const Node* reader) {
           return reader != nullptr && IsProjection(*reader) && reader->Input("Input") == var;
         });
}

// Images that are projected together, and the columns of the matrix that they meet.
struct Term {
  std::vector<Var*> parts;
  std::vector<int64_t> columns;
  const Node* resize = nullptr;  // Of the one part, after its projection.
};

// The parts that are not resized are in one term.
std::vector<Term> TermsOf(const Uses& uses, const Node& writer) {
  constexpr int64_t kFewestChannels = 32;  // With fewer, the sum costs more than is saved.
  const bool is_joined = JoinsAlong(&writer, 1);
  std::vector<Term> terms;
  int64_t column = 0;
  for (Var* part : is_joined ? writer.inputs[0] : writer.outputs[0]) {
    if (part->dims.rank() != 4 || part->dims[1] <= 0) return {};
    const Node* resize = uses.Writer(part);
    const bool moves = resize != nullptr && IsResize(*resize) &&
                       Enlarges(*resize->As<Interpolate>()) && part->dims[1] >= kFewestChannels &&
                       (!is_joined || SoleReader(uses, part) != nullptr);
    auto term = moves ? terms.end() : std::ranges::find(terms, nullptr, &Term::resize);
    if (term == terms.end()) term = terms.insert(term, {.resize = moves ? resize : nullptr});
    term->parts.push_back(moves ? resize->Input("X") : part);
    for (int64_t c = 0; c < part->dims[1]; ++c) term->columns.push_back(column++);
  }
  return terms;
}

Var* Project(Rewrite& m, const Term& term, const LinearMap& whole, bool shifts) {
  Var* x =
      term.parts.size() == 1 ? term.parts[0] : m.Add("concat", {{"X", term.parts}}, {{"axis", 1}});
  return Projection::AddTo(m, x, whole.Part(term.columns, shifts));
}

// Each resize is added to what is already there, which costs it no step of its own.
Var* SumOf(Rewrite& m, std::vector<Term> terms, const LinearMap& map) {
  std::stable_partition(terms.begin(), terms.end(), std::not_fn(&Term::resize));
  Var* total = nullptr;
  for (const Term& term : terms) {
    Var* next = Project(m, term, map, total == nullptr);
    if (term.resize != nullptr) next = m.Repeat(*term.resize, next);
    // The first part gives the LoD.
    const auto pair = term.columns[0] == 0 ? std::vector{next, total} : std::vector{total, next};
    total = total == nullptr ? next : m.Add("sum", {{"X", pair}});
  }
  return total;
}

Fusion ProjectBeforeResize() {
  const Pattern x = Any(IsFloat32);
  const Projection projection(x);
  return {projection.pattern(), [=](Rewrite& m) {
            const Node* writer = m.uses().Writer(m[x]);
            if (!(JoinsAlong(writer, 1) || (writer != nullptr && IsResize(*writer))) ||
                !HasOnlyProjections(m.uses(), m[x]) || !m.CanAdd("sum")) {
              return;
            }
            const std::vector<Term> terms = TermsOf(m.uses(), *writer);
            if (std::ranges::none_of(terms, &Term::resize)) return;
            const auto map = projection.Fold(m, m.uses());
            if (!map) return;
            m.AlsoReplace({writer});
            for (const Term& term : terms) {
              if (term.resize != nullptr) m.AlsoReplace({term.resize});
            }
            m.ReplaceBy(SumOf(m, terms, *map));
          }};
}

}  // namespace

OAR_REGISTER(registry) { AddFusion(registry, ProjectBeforeResize); }

}  // namespace oar::optimizer
