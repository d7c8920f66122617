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

static inline void validate_and_destroy(struct profile **profile)
{
    assert_valid(*profile);
    profile_destroy(*profile);
}

// Like AUTO_PROFILE, and validates the profile as the test leaves it.
#define VALID_PROFILE CLEANUP(validate_and_destroy)
