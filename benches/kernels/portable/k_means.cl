// Finds the nearest centre to each point. A point's features are consecutive.
kernel void k_means(global int *nearest, global const float *points, global const float *centres,
                    int count, int clusters, int features) {
    unsigned int point = get_global_id(0);
    if (point >= count)
        return;
    float least = FLT_MAX;
    int best = 0;
    for (int cluster = 0; cluster < clusters; cluster++) {
        float squared = 0;
        for (int i = 0; i < features; i++) {
            float gap = points[point * features + i] - centres[cluster * features + i];
            squared += gap * gap;
        }
        if (squared < least) {
            least = squared;
            best = cluster;
        }
    }
    nearest[point] = best;
}
