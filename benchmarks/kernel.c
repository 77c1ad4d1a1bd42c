/* The limit for benchmarks/kernel.py: the camel's hitting times with everything known at compile time.
   Same generator and ziggurat as gctutor, over lanes of runs, built with -O3 -march=native. */
#include <math.h>
#include <stdint.h>

#define LANES 128
static uint64_t s[4][LANES];

static inline uint64_t word(int k) {
  uint64_t a = s[0][k], b = s[1][k], c = s[2][k] ^ a, d = s[3][k] ^ b, sum = a + s[3][k];
  s[0][k] = a ^ d, s[1][k] = b ^ c, s[2][k] = c ^ (b << 17), s[3][k] = d << 45 | d >> 19;
  return (sum << 23 | sum >> 41) + a;
}

static double uniform(int k) { return ((word(k) >> 12) + 0.5) * 0x1p-52; }

static double overhang(int k, int layer, double z, const double *edge) {
  while (fabs(z) >= edge[layer + 1]) {
    while (layer == 0) {
      double excess = -log(uniform(k)) / edge[1];
      if (-2 * log(uniform(k)) > excess * excess) return copysign(edge[1] + excess, z);
    }
    double low = exp(-edge[layer] * edge[layer] / 2), high = exp(-edge[layer + 1] * edge[layer + 1] / 2);
    if (low + uniform(k) * (high - low) < exp(-z * z / 2)) break;
    uint64_t w = word(k);
    layer = w & 1023, z = ((int64_t)w >> 11) * 0x1p-52 * edge[layer];
  }
  return z;
}

static void normals(double *restrict out, int lanes, const double *restrict edge) {
  uint64_t w[LANES];
  for (int k = 0; k < lanes; k++) w[k] = word(k);
  for (int k = 0; k < lanes; k++) {
    int layer = w[k] & 1023;
    double z = ((int64_t)w[k] >> 11) * 0x1p-52 * edge[layer];
    out[k] = __builtin_expect(fabs(z) >= edge[layer + 1], 0) ? overhang(k, layer, z, edge) : z;
  }
}

/* Returns the steps of all runs together. A lane takes the next run as soon as its own has arrived. */
int64_t total_steps(int runs, const uint64_t *seeds, const double *edge, double eta, double sigma, double delta,
                    double goal_x, double goal_y) {
  double x[LANES], y[LANES], zx[LANES], zy[LANES], gap[LANES];
  int64_t total = 0;
  for (int lanes = 0, next = 0; lanes || next < runs;) {
    for (; lanes < LANES && next < runs; lanes++, next++) {
      x[lanes] = y[lanes] = 0;
      for (int i = 0; i < 4; i++) s[i][lanes] = seeds[4 * next + i];
    }
    normals(zx, lanes, edge), normals(zy, lanes, edge);
    int64_t arrived = 0;
    for (int k = 0; k < lanes; k++) {
      double u = x[k], v = y[k];
      double slope = u * (5.25 + u * (-1.5 + u * (-91. / 16 + u * (0.625 + u * (12. / 13))))) + v;
      x[k] = u - eta * (slope + sigma * zx[k]), y[k] = v - eta * (2.5 * v + u + sigma * zy[k]);
      gap[k] = (x[k] - goal_x) * (x[k] - goal_x) + (y[k] - goal_y) * (y[k] - goal_y);
      arrived += gap[k] <= delta * delta;
    }
    total += lanes;
    for (int k = lanes - 1; arrived && k >= 0; k--)
      if (gap[k] <= delta * delta) {
        lanes--, x[k] = x[lanes], y[k] = y[lanes];
        for (int i = 0; i < 4; i++) s[i][k] = s[i][lanes];
      }
  }
  return total;
}
