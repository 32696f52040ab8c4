// ALFVEN_EXTENDED(f, (typed parameters), (their names)) defines f_extended, the twin of f for
// enlarged fields.

#pragma needs "detail/geometry.h"

#define ALFVEN_EXTENDED(name, parameters, arguments) \
    name##_extended parameters {                     \
        ac_check_not_extended()                      \
        return name arguments                        \
    }
