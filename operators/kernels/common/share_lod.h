// Passing a LoD on through an op that may change the number of rows.
#pragma once

#include "oar/operands.h"

namespace oar {

// Paddle passes a LoD on even where it no longer fits the rows. oar drops it there.
inline void ShareLoDIfRowsMatch(const Out& out, const In& x) {
  if (out.rank() > 0 && x.rank() > 0 && DimsMatch(out.dim(0), x.dim(0))) out.ShareLoD(x);
}

}  // namespace oar
