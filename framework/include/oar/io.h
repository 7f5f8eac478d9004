// Models, with the files that their feeds come from and their results go to.
#pragma once

#include "oar/model.h"
#include "oar/tensor_files.h"
