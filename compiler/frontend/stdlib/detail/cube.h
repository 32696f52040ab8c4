// ALFVEN_CUBE_r(TAP) applies TAP(k, j, i) to every offset within r along each axis, and
// ALFVEN_PLANE_r(TAP, k) to those of one k.

#define ALFVEN_ROW_1(TAP, k, j) \
    TAP(k, j, -1) TAP(k, j, 0) TAP(k, j, 1)
#define ALFVEN_PLANE_1(TAP, k) \
    ALFVEN_ROW_1(TAP, k, -1) ALFVEN_ROW_1(TAP, k, 0) ALFVEN_ROW_1(TAP, k, 1)
#define ALFVEN_CUBE_1(TAP) \
    ALFVEN_PLANE_1(TAP, -1) ALFVEN_PLANE_1(TAP, 0) ALFVEN_PLANE_1(TAP, 1)

#define ALFVEN_ROW_2(TAP, k, j) \
    TAP(k, j, -2) ALFVEN_ROW_1(TAP, k, j) TAP(k, j, 2)
#define ALFVEN_PLANE_2(TAP, k) \
    ALFVEN_ROW_2(TAP, k, -2) ALFVEN_ROW_2(TAP, k, -1) ALFVEN_ROW_2(TAP, k, 0) ALFVEN_ROW_2(TAP, k, 1) \
    ALFVEN_ROW_2(TAP, k, 2)
#define ALFVEN_CUBE_2(TAP) \
    ALFVEN_PLANE_2(TAP, -2) ALFVEN_PLANE_2(TAP, -1) ALFVEN_PLANE_2(TAP, 0) ALFVEN_PLANE_2(TAP, 1) \
    ALFVEN_PLANE_2(TAP, 2)

#define ALFVEN_ROW_3(TAP, k, j) \
    TAP(k, j, -3) TAP(k, j, -2) TAP(k, j, -1) TAP(k, j, 0) TAP(k, j, 1) TAP(k, j, 2) \
    TAP(k, j, 3)
#define ALFVEN_PLANE_3(TAP, k) \
    ALFVEN_ROW_3(TAP, k, -3) ALFVEN_ROW_3(TAP, k, -2) ALFVEN_ROW_3(TAP, k, -1) ALFVEN_ROW_3(TAP, k, 0) \
    ALFVEN_ROW_3(TAP, k, 1) ALFVEN_ROW_3(TAP, k, 2) ALFVEN_ROW_3(TAP, k, 3)
#define ALFVEN_CUBE_3(TAP) \
    ALFVEN_PLANE_3(TAP, -3) ALFVEN_PLANE_3(TAP, -2) ALFVEN_PLANE_3(TAP, -1) ALFVEN_PLANE_3(TAP, 0) \
    ALFVEN_PLANE_3(TAP, 1) ALFVEN_PLANE_3(TAP, 2) ALFVEN_PLANE_3(TAP, 3)

#define ALFVEN_ROW_5(TAP, k, j) \
    TAP(k, j, -5) TAP(k, j, -4) TAP(k, j, -3) TAP(k, j, -2) TAP(k, j, -1) TAP(k, j, 0) \
    TAP(k, j, 1) TAP(k, j, 2) TAP(k, j, 3) TAP(k, j, 4) TAP(k, j, 5)
#define ALFVEN_PLANE_5(TAP, k) \
    ALFVEN_ROW_5(TAP, k, -5) ALFVEN_ROW_5(TAP, k, -4) ALFVEN_ROW_5(TAP, k, -3) ALFVEN_ROW_5(TAP, k, -2) \
    ALFVEN_ROW_5(TAP, k, -1) ALFVEN_ROW_5(TAP, k, 0) ALFVEN_ROW_5(TAP, k, 1) ALFVEN_ROW_5(TAP, k, 2) \
    ALFVEN_ROW_5(TAP, k, 3) ALFVEN_ROW_5(TAP, k, 4) ALFVEN_ROW_5(TAP, k, 5)
#define ALFVEN_CUBE_5(TAP) \
    ALFVEN_PLANE_5(TAP, -5) ALFVEN_PLANE_5(TAP, -4) ALFVEN_PLANE_5(TAP, -3) ALFVEN_PLANE_5(TAP, -2) \
    ALFVEN_PLANE_5(TAP, -1) ALFVEN_PLANE_5(TAP, 0) ALFVEN_PLANE_5(TAP, 1) ALFVEN_PLANE_5(TAP, 2) \
    ALFVEN_PLANE_5(TAP, 3) ALFVEN_PLANE_5(TAP, 4) ALFVEN_PLANE_5(TAP, 5)

// The offsets within a distance of 3.
#define ALFVEN_DISC(TAP, k) \
    TAP(k, -3, 0) TAP(k, 0, -3) ALFVEN_PLANE_2(TAP, k) TAP(k, 0, 3) TAP(k, 3, 0)
#define ALFVEN_ROUNDED_PLANE_2(TAP, k) \
    ALFVEN_ROW_1(TAP, k, -2) ALFVEN_ROW_2(TAP, k, -1) ALFVEN_ROW_2(TAP, k, 0) ALFVEN_ROW_2(TAP, k, 1) \
    ALFVEN_ROW_1(TAP, k, 2)
#define ALFVEN_BALL(TAP) \
    TAP(-3, 0, 0) ALFVEN_ROUNDED_PLANE_2(TAP, -2) ALFVEN_PLANE_2(TAP, -1) ALFVEN_DISC(TAP, 0) \
    ALFVEN_PLANE_2(TAP, 1) ALFVEN_ROUNDED_PLANE_2(TAP, 2) TAP(3, 0, 0)
