// The warnings whose remedy is an option of `auger record`, worded for the package's options.
#pragma once

#include "profile/profile.h"

// The finding's sentence for a user of the package. The caller frees it.
char *advice_sentence(struct profile *profile, struct finding_record finding);
