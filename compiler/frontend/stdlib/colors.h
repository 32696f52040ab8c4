// Colours the vertices so that neighbours along an axis differ.

#define AC_COLORS_H

enum AC_COLOR { AC_COLOR_RED, AC_COLOR_BLACK, AC_COLOR_GREEN, AC_COLOR_YELLOW }

is_of_color(int color, int count) { return (globalVertexIdx.x + globalVertexIdx.y + globalVertexIdx.z) % count == color }
red_black_is_of_color(int color) { return is_of_color(color, 2) }
