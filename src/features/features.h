// Chooses what a recording measures, by its options and by what its engine can see.
#pragma once

#include "record/session.h"

feature_chooser features_add;
