// Extended grids: not built. A kernel that calls one of these is refused.

#include "detail/refuse.h"

#define ALFVEN_FEATURE "grid extension"
ALFVEN_REFUSE(get_value_on_extended_grid(from, margin, padding), ALFVEN_FEATURE, 0.0)
ALFVEN_REFUSE_ACTION(copy_to_extended_grid(to, from), ALFVEN_FEATURE)
ALFVEN_REFUSE_ACTION(copy_to_extended_grid(to, from, padding), ALFVEN_FEATURE)
ALFVEN_REFUSE_ACTION(copy_to_extended_grid(to, from, margin, padding), ALFVEN_FEATURE)
ALFVEN_REFUSE_ACTION(copy_extended_to_grid(to, from), ALFVEN_FEATURE)
ALFVEN_REFUSE_ACTION(copy_extended_to_grid(first, second, third), ALFVEN_FEATURE)
