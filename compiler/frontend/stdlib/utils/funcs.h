// Odds and ends.

// The values of an array of fields.
array_val(fields) { return value(fields) }

not_implemented(what) { print("not implemented: %s\n", what) }

ac_is_tiny(real x) { return fabs(x) <= 5.0 * AC_REAL_MIN }

// n / sqrt(a b), or 0 if a or b is tiny.
tini_sqrt_div(real n, real a, real b) { return ac_is_tiny(a) || ac_is_tiny(b) ? 0.0 : n / sqrt(a * b) }

// The same, for when a b could overflow.
tini_sqrt_div_separate(real n, real a, real b) { return ac_is_tiny(a) || ac_is_tiny(b) ? 0.0 : n / (sqrt(a) * sqrt(b)) }
