// Finds where each key is in a sorted table of distinct values, or gives -1.
kernel void binary_search(global int *out, global const uint *table, global const uint *keys,
                          int size) {
    size_t id = get_global_id(0);
    uint key = keys[id];
    int low = 0, high = size - 1;
    while (low <= high) {
        int middle = (low + high) / 2;
        if (table[middle] == key) {
            out[id] = middle;
            return;
        }
        if (table[middle] < key)
            low = middle + 1;
        else
            high = middle - 1;
    }
    out[id] = -1;
}
