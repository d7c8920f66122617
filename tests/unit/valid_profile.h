// For every unit test that makes a profile.
#pragma once

#include "profile/validate.h"
#include "unit.h"

#define assert_valid(profile)                                  \
    do {                                                       \
        struct error invalid_;                                 \
        if (!profile_validate(profile, &invalid_))             \
            fail_msg("invalid profile: %s", invalid_.message); \
    } while (0)
