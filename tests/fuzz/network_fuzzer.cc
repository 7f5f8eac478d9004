// Random networks, run with passes on and off.
#include "tests/fuzz/fuzzing.h"
#include "tests/fuzz/random_network.h"

namespace oar::fuzzing {

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Choices choose(AsText(data, size));
  RandomNetwork network(choose);
  for (int layers = choose.Between(1, 7); layers > 0; --layers) network.AddLayer();
  network.Run();
  return 0;
}

}  // namespace oar::fuzzing
