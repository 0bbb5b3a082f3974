// Casts a ray through each pixel, and shades the nearest sphere that it hits.
typedef struct {
    float3 origin, direction;
} Ray;

typedef struct {
    float x, y, z, radius, brightness;
} Sphere;

static float3 centre_of(constant Sphere *sphere) {
    return (float3)(sphere->x, sphere->y, sphere->z);
}

static bool hits(const Ray *ray, constant Sphere *sphere, float *away) {
    float3 offset = centre_of(sphere) - ray->origin;
    float along = dot(offset, ray->direction);
    float inside = along * along - dot(offset, offset) + sphere->radius * sphere->radius;
    if (inside < 0)
        return false;
    *away = along - sqrt(inside);
    return *away > 0;
}

kernel void ray_cast(global float *out, constant Sphere *spheres, int count, int side) {
    int x = get_global_id(0), y = get_global_id(1), nearest = -1;
    Ray ray = {(float3)(0), normalize((float3)(x - side / 2, y - side / 2, side))};
    float least = INFINITY, light = 0;
    for (int i = 0; i < count; i++) {
        float away;
        if (hits(&ray, &spheres[i], &away) && away < least) {
            least = away;
            nearest = i;
        }
    }
    if (nearest >= 0) {
        float3 normal =
            normalize(ray.origin + least * ray.direction - centre_of(&spheres[nearest]));
        light = spheres[nearest].brightness * fmax(0.0f, -dot(normal, ray.direction));
    }
    out[y * side + x] = light;
}
