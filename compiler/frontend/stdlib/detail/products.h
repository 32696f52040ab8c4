// Mixed derivatives of fourth and sixth degree, such as der4x2y: the product of one central
// difference along each of two axes. `ab` names the plane, and j is an offset along b.

#define ALFVEN_ODD_PAIR(ab, j, k, c) ALFVEN_AT_##ab(-k, j) = -(c), ALFVEN_AT_##ab(k, j) = c,
#define ALFVEN_EVEN_PAIR(ab, j, k, c) ALFVEN_AT_##ab(-k, j) = c, ALFVEN_AT_##ab(k, j) = c,

// A line is the difference W along a, times c.
#define ALFVEN_LINE_1(PAIR, ab, j, W, c) PAIR(ab, j, 1, W##_1 * (c))
#define ALFVEN_LINE_2(PAIR, ab, j, W, c) ALFVEN_LINE_1(PAIR, ab, j, W, c) PAIR(ab, j, 2, W##_2 * (c))
#define ALFVEN_LINE_3(PAIR, ab, j, W, c) ALFVEN_LINE_2(PAIR, ab, j, W, c) PAIR(ab, j, 3, W##_3 * (c))
#define ALFVEN_LINE_4(PAIR, ab, j, W, c) ALFVEN_LINE_3(PAIR, ab, j, W, c) PAIR(ab, j, 4, W##_4 * (c))
#define ALFVEN_LINE_5(PAIR, ab, j, W, c) ALFVEN_LINE_4(PAIR, ab, j, W, c) PAIR(ab, j, 5, W##_5 * (c))
#define ALFVEN_LINE(radius, ...) ALFVEN_LINE_##radius(__VA_ARGS__)
#define ALFVEN_ODD_LINE(radius, ab, j, W, c) ALFVEN_LINE(radius, ALFVEN_ODD_PAIR, ab, j, W, c)
#define ALFVEN_EVEN_LINE(radius, ab, j, W, c) \
    ALFVEN_AT_##ab(0, j) = W##_0 * (c), ALFVEN_LINE(radius, ALFVEN_EVEN_PAIR, ab, j, W, c)

#define ALFVEN_FIRST_LINE(ab, j, c) ALFVEN_ODD_LINE(ALFVEN_RADIUS, ab, j, DER1, c)
#define ALFVEN_SECOND_LINE(ab, j, c) ALFVEN_EVEN_LINE(ALFVEN_RADIUS, ab, j, DER2, c)
#define ALFVEN_FOURTH_LINE(ab, j, c) ALFVEN_EVEN_LINE(3, ab, j, DER4, c)
#define ALFVEN_FIFTH_LINE(ab, j, c) ALFVEN_LINE_3(ALFVEN_ODD_PAIR, ab, j, DER5, c)

// The two lines at distance j.
#define ALFVEN_FIRST_LINES(ab, j, c) ALFVEN_FIRST_LINE(ab, -j, -(c)) ALFVEN_FIRST_LINE(ab, j, c)
#define ALFVEN_SECOND_LINES(ab, j, c) ALFVEN_SECOND_LINE(ab, -j, c) ALFVEN_SECOND_LINE(ab, j, c)
#define ALFVEN_FOURTH_LINES(ab, j, c) ALFVEN_FOURTH_LINE(ab, -j, c) ALFVEN_FOURTH_LINE(ab, j, c)
#define ALFVEN_FIFTH_LINES(ab, j, c) ALFVEN_FIFTH_LINE(ab, -j, -(c)) ALFVEN_FIFTH_LINE(ab, j, c)

// What `derxy` and its kin use if AC_bidiagonal_derij is false.
const bool __has_products = true
#define ALFVEN_SECOND_DEGREE(a, b) \
    Stencil ac_product_##a##b { ALFVEN_EACH(ALFVEN_FIRST_LINES, a##b, DER1, (AC_inv_ds.a * AC_inv_ds.b)) }
ALFVEN_SECOND_DEGREE(x, y)
ALFVEN_SECOND_DEGREE(x, z)
ALFVEN_SECOND_DEGREE(y, z)

ac_if_uniform(real difference) {
    ac_check_geometry()
    return difference
}

#define ALFVEN_PRODUCT(name, a, b, ...)      \
    Stencil ac_taps_##name { __VA_ARGS__ }   \
    ALFVEN_DERIVATIVE(name, AC_dimension_inactive.a || AC_dimension_inactive.b, ac_if_uniform(ac_taps_##name(f)))

#define ALFVEN_TIMES_SECOND(name, a, b, LINE, scale) \
    ALFVEN_PRODUCT(name, a, b, LINE(a##b, 0, DER2_0 * (scale)) ALFVEN_EACH(LINE##S, a##b, DER2, (scale)))

#define ALFVEN_FOURTH_DEGREE(a, b) ALFVEN_TIMES_SECOND(der2##a##2##b, a, b, ALFVEN_SECOND_LINE, AC_inv_ds_2.a * AC_inv_ds_2.b)
ALFVEN_FOURTH_DEGREE(x, y)
ALFVEN_FOURTH_DEGREE(x, z)
ALFVEN_FOURTH_DEGREE(y, z)

#if AC_DERIVATIVE_ORDER >= 6
#define ALFVEN_SIXTH_DEGREE(a, b)                                                                  \
    ALFVEN_TIMES_SECOND(der4##a##2##b, a, b, ALFVEN_FOURTH_LINE, AC_inv_ds_4.a * AC_inv_ds_2.b)    \
    ALFVEN_PRODUCT(der5##a##1##b, a, b, ALFVEN_EACH(ALFVEN_FIFTH_LINES, a##b, DER1, (AC_inv_ds_5.a * AC_inv_ds.b)))
#else
#define ALFVEN_SIXTH_DEGREE(a, b)                                              \
    ALFVEN_UNAVAILABLE(der4##a##2##b, " needs a STENCIL_ORDER of 6 or more")   \
    ALFVEN_UNAVAILABLE(der5##a##1##b, " needs a STENCIL_ORDER of 6 or more")
#endif
ALFVEN_SIXTH_DEGREE(x, y)
ALFVEN_SIXTH_DEGREE(x, z)
ALFVEN_SIXTH_DEGREE(y, x)
ALFVEN_SIXTH_DEGREE(y, z)
ALFVEN_SIXTH_DEGREE(z, x)
ALFVEN_SIXTH_DEGREE(z, y)

ALFVEN_UNAVAILABLE(der2i2j2k, " is not implemented")
