// There is no dbghelp here, so no PDB opens.
#include "symbols/pe/pdb.h"

const struct pdb_reader *const system_pdb_reader = NULL;
