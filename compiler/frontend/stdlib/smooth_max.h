// Smoothing and maximum filters: not built. A kernel that calls one of these is refused.

#include "detail/refuse.h"

#define ALFVEN_FEATURE "smoothing and maximum filtering"
ALFVEN_REFUSE(smooth(f), ALFVEN_FEATURE, value(f))
ALFVEN_REFUSE(smooth_121(f), ALFVEN_FEATURE, value(f))
ALFVEN_REFUSE(binomial_smooth(f), ALFVEN_FEATURE, value(f))
ALFVEN_REFUSE(max5(f), ALFVEN_FEATURE, value(f))
ALFVEN_REFUSE(max5(f, radius), ALFVEN_FEATURE, value(f))
