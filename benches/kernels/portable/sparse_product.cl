// A sparse matrix in compressed rows, times a vector. Each work-item takes a row.
kernel void sparse_product(global float *out, global const int *starts, global const int *columns,
                           global const float *values, global const float *x, int rows) {
    int row = get_global_id(0);
    if (row < rows) {
        float sum = 0;
        for (int at = starts[row]; at < starts[row + 1]; at++)
            sum += values[at] * x[columns[at]];
        out[row] = sum;
    }
}
