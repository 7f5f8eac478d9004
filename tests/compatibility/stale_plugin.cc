// A plug-in as the headers of 0.1 built it, before there was an ABI number.
#include <cstdlib>

#include "oar/registry.h"

extern "C" OAR_API const int oar_plugin_version[2] = {0, 1};
extern "C" OAR_API void oar_plugin_register(oar::Registry& /*registry*/) { std::abort(); }
