// The median of each channel over 3 by 3 pixels.
void order(uchar4 *a, uchar4 *b) {
    uchar4 low = min(*a, *b);
    *b = max(*a, *b);
    *a = low;
}

kernel void median(global uchar4 *out, global const uchar4 *in, int width, int height) {
    const int x = get_global_id(0), y = get_global_id(1);
    if (x >= width || y >= height)
        return;
    uchar4 window[9];
    int count = 0;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            window[count++] =
                in[clamp(y + dy, 0, height - 1) * width + clamp(x + dx, 0, width - 1)];
    for (int i = 0; i < 5; i++)
        for (int j = i + 1; j < 9; j++)
            order(&window[i], &window[j]);
    out[y * width + x] = window[4];
}
