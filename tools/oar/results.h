// Printing and saving what a run returns.
#pragma once

#include <string>
#include <vector>

#include "oar/session.h"

namespace oar::cli {

// Makes the folder and its parents, unless they exist. Throws if no file can be written there.
void CreateFolder(const std::string& folder);

// Saves each result in `folder` as a .npy file, with any LoD in a .lod.json, and returns the paths
// of the former. A file is named after its variable, with "_" for whatever could mislead a path.
std::vector<std::string> SaveResults(const std::vector<NamedTensor>& results,
                                     const std::string& folder);

// If there are `files`, each stands in place of its result's elements.
void PrintResults(const std::vector<NamedTensor>& results, const std::vector<std::string>& files);
void PrintJsonResults(const std::vector<NamedTensor>& results,
                      const std::vector<std::string>& files);

}  // namespace oar::cli
