// The job object that holds the recorded command and its descendants.
#pragma once

#include "os/windows/win32.h"

// It is made by child_prepare, and lasts until child_deinit.
HANDLE command_job(void);
