// Weights of the central differences of order AC_DERIVATIVE_ORDER.
//
// DERn_k is the weight of the nth derivative at distance k. ALFVEN_EACH(PAIR, axis, DERn, scale)
// applies PAIR(axis, k, DERn_k * scale) to each k from 1 up.

#if AC_DERIVATIVE_ORDER == 2
#define DER1_1 (1.0 / 2.0)
#define DER2_0 (-2.0)
#define DER2_1 (1.0)
#define ALFVEN_EACH ALFVEN_UP_TO_1
#define ALFVEN_RADIUS 1

#elif AC_DERIVATIVE_ORDER == 4
#define DER1_1 (2.0 / 3.0)
#define DER1_2 (-1.0 / 12.0)
#define DER2_0 (-5.0 / 2.0)
#define DER2_1 (4.0 / 3.0)
#define DER2_2 (-1.0 / 12.0)
#define ALFVEN_EACH ALFVEN_UP_TO_2
#define ALFVEN_RADIUS 2

#elif AC_DERIVATIVE_ORDER == 6
#define DER1_1 (3.0 / 4.0)
#define DER1_2 (-3.0 / 20.0)
#define DER1_3 (1.0 / 60.0)
#define DER2_0 (-49.0 / 18.0)
#define DER2_1 (3.0 / 2.0)
#define DER2_2 (-3.0 / 20.0)
#define DER2_3 (1.0 / 90.0)
#define ALFVEN_EACH ALFVEN_UP_TO_3
#define ALFVEN_RADIUS 3

#elif AC_DERIVATIVE_ORDER == 8
#define DER1_1 (4.0 / 5.0)
#define DER1_2 (-1.0 / 5.0)
#define DER1_3 (4.0 / 105.0)
#define DER1_4 (-1.0 / 280.0)
#define DER2_0 (-205.0 / 72.0)
#define DER2_1 (8.0 / 5.0)
#define DER2_2 (-1.0 / 5.0)
#define DER2_3 (8.0 / 315.0)
#define DER2_4 (-1.0 / 560.0)
#define ALFVEN_EACH ALFVEN_UP_TO_4
#define ALFVEN_RADIUS 4

#elif AC_DERIVATIVE_ORDER == 10
#define DER1_1 (5.0 / 6.0)
#define DER1_2 (-5.0 / 21.0)
#define DER1_3 (5.0 / 84.0)
#define DER1_4 (-5.0 / 504.0)
#define DER1_5 (1.0 / 1260.0)
#define DER2_0 (-5269.0 / 1800.0)
#define DER2_1 (5.0 / 3.0)
#define DER2_2 (-5.0 / 21.0)
#define DER2_3 (5.0 / 126.0)
#define DER2_4 (-5.0 / 1008.0)
#define DER2_5 (1.0 / 3150.0)
#define ALFVEN_EACH ALFVEN_UP_TO_5
#define ALFVEN_RADIUS 5

#else
#error AC_DERIVATIVE_ORDER must be 2, 4, 6, 8 or 10
#endif

#define DER1_0 (0.0)

// A mixed derivative is the difference of the second derivatives along the two diagonals.
#define DERX_1 (DER2_1 / 4.0)
#define DERX_2 (DER2_2 / 4.0)
#define DERX_3 (DER2_3 / 4.0)
#define DERX_4 (DER2_4 / 4.0)
#define DERX_5 (DER2_5 / 4.0)

// Higher derivatives use five points at order 4, and seven from order 6 on.
#if AC_DERIVATIVE_ORDER == 2
#define DER2UPWD_0 (-1.0)
#define DER2UPWD_1 (1.0 / 2.0)

#elif AC_DERIVATIVE_ORDER == 4
#define DER3_1 (-1.0)
#define DER3_2 (1.0 / 2.0)
#define DER4_0 (6.0)
#define DER4_1 (-4.0)
#define DER4_2 (1.0)
#define ALFVEN_EACH_HIGHER ALFVEN_UP_TO_2

#else
#define DER3_1 (-13.0 / 8.0)
#define DER3_2 (1.0)
#define DER3_3 (-1.0 / 8.0)
#define DER4_0 (28.0 / 3.0)
#define DER4_1 (-13.0 / 2.0)
#define DER4_2 (2.0)
#define DER4_3 (-1.0 / 6.0)
#define DER5_1 (5.0 / 2.0)
#define DER5_2 (-2.0)
#define DER5_3 (1.0 / 2.0)
#define DER6_0 (-20.0)
#define DER6_1 (15.0)
#define DER6_2 (-6.0)
#define DER6_3 (1.0)
#define DER6UPWD_0 (DER6_0 / 60.0)
#define DER6UPWD_1 (DER6_1 / 60.0)
#define DER6UPWD_2 (DER6_2 / 60.0)
#define DER6UPWD_3 (DER6_3 / 60.0)
#define ALFVEN_EACH_HIGHER ALFVEN_UP_TO_3
#endif

#define DER3_0 (0.0)
#define DER5_0 (0.0)

#define ALFVEN_UP_TO_1(PAIR, axis, W, scale) PAIR(axis, 1, W##_1 * scale)
#define ALFVEN_UP_TO_2(PAIR, axis, W, scale) ALFVEN_UP_TO_1(PAIR, axis, W, scale) PAIR(axis, 2, W##_2 * scale)
#define ALFVEN_UP_TO_3(PAIR, axis, W, scale) ALFVEN_UP_TO_2(PAIR, axis, W, scale) PAIR(axis, 3, W##_3 * scale)
#define ALFVEN_UP_TO_4(PAIR, axis, W, scale) ALFVEN_UP_TO_3(PAIR, axis, W, scale) PAIR(axis, 4, W##_4 * scale)
#define ALFVEN_UP_TO_5(PAIR, axis, W, scale) ALFVEN_UP_TO_4(PAIR, axis, W, scale) PAIR(axis, 5, W##_5 * scale)
