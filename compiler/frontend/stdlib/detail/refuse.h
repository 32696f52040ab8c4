// Declares a function of a feature that is not built. A kernel that reaches it is refused with the
// feature's name; `result` only gives the call a type.

#define ALFVEN_REFUSE(signature, feature, result) \
    signature {                                   \
        ac_unsupported(feature)                   \
        return result                             \
    }

#define ALFVEN_REFUSE_ACTION(signature, feature) signature { ac_unsupported(feature) }
